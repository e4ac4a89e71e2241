apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  tier: production
  access: [{ user: ann@example.com, role: viewer }]
