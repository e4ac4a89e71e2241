# This account needs no RoleBinding. The Team lists it as an owner, so it can manage the team's requests and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gitops
  namespace: storefront
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: requests
  namespace: storefront
spec:
  interval: 1m
  url: https://github.com/example/platform
  ref: { branch: main }
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: requests
  namespace: storefront
spec:
  serviceAccountName: gitops
  interval: 10m
  sourceRef: { kind: GitRepository, name: requests }
  path: ./requests/storefront
  prune: true
  wait: true
  timeout: 2m
