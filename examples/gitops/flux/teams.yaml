# Flux applies the Teams with its own rights. This is Ready once Berth has made each team's namespace.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: teams
  namespace: flux-system
spec:
  interval: 10m
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./teams
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: tenants
  namespace: flux-system
spec:
  dependsOn:
    - name: teams
  interval: 10m
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./flux/tenants
  prune: true
