apiVersion: berth.dev/v1alpha1
kind: Team
metadata:
  name: payments
spec:
  owners:
    - group: payments-leads
  members:
    - group: payments-*
---
apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: dev, namespace: payments }
spec:
  costCentre: cc-1042
  contact: "#payments"
  deletionPolicy: Delete
  access:
    - { group: payments-devs, role: developer }
---
apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: cards, namespace: payments }
spec:
  tier: pci
  costCentre: cc-1042
  access:
    - { group: payments-devs, role: viewer }
---
apiVersion: platform.example.com/v1
kind: Microservice
metadata: { name: ledger, namespace: payments }
spec:
  environment: dev
  image: registry.example.com/payments/ledger:2.1.0
