apiVersion: berth.dev/v1alpha1
kind: Environment
metadata:
  name: checkout-dev
  namespace: payments
spec:
  access:
    - { group: payments-devs, role: developer }
  network:
    allowTo:
      - { cidr: 203.0.113.0/24, ports: [5432] } # egress is denied by default, so allow your server
