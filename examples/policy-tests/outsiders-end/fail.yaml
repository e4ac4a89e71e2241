apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  tier: development
  access: [{ user: bo@example.org, role: viewer }]
