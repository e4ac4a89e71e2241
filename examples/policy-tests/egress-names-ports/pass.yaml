apiVersion: berth.dev/v1alpha1
kind: Environment
metadata: { name: checkout, namespace: payments }
spec:
  network: { allowTo: [{ peer: internet, ports: [443] }] }
