apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  network: { allowFrom: [{ namespace: ingress, ports: [8080] }] }
