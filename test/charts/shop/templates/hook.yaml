apiVersion: batch/v1
kind: Job
metadata:
  name: "{{ .Release.Name }}-migrate-{{ .Release.Revision }}"
  annotations:
    helm.sh/hook: post-install,pre-upgrade
spec:
  template:
    spec:
      serviceAccountName: "{{ .Release.Name }}"
      restartPolicy: Never
      containers:
        - { name: migrate, image: "{{ .Values.image }}", command: ["true"] }
