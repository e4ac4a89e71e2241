apiVersion: v1
kind: ServiceAccount
metadata:
  name: "{{ .Release.Name }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "{{ .Release.Name }}"
rules:
  - { apiGroups: [""], resources: [configmaps, endpoints, pods], verbs: [get, list, watch] }
  - { apiGroups: [""], resources: [pods/status], verbs: [get] }
  - { apiGroups: [apps], resources: [deployments/status], verbs: [get] }
  - { apiGroups: [""], resources: [events], verbs: [create, patch] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "{{ .Release.Name }}"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ .Release.Name }}" }
subjects:
  - { kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}" }
  - { kind: "{{ .Values.alsoBind.kind }}", name: "{{ .Values.alsoBind.name }}" }
