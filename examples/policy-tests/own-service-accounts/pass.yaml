apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  tier: development
  access: [{ serviceAccount: payments/ci, role: deployer }]
