apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  tier: staging
  access: [{ user: ann@example.com, role: developer, until: "2099-01-01T00:00:00Z" }]
