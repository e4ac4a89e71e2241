apiVersion: berth.dev/v1alpha1
kind: Team
metadata: { name: payments }
spec:
  labels: { cost-center: cc-1042 }
---
apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  size: large
