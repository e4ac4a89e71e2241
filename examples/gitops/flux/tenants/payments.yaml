# This account needs no RoleBinding. The Team lists it as an owner, so it can manage the team's requests and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gitops
  namespace: payments
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: requests
  namespace: payments
spec:
  interval: 1m
  url: https://github.com/example/platform
  ref: { branch: main }
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: requests
  namespace: payments
spec:
  serviceAccountName: gitops
  interval: 10m
  sourceRef: { kind: GitRepository, name: requests }
  path: ./requests/payments
  prune: true
  wait: true
  timeout: 2m
