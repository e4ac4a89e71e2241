apiVersion: v1
kind: Secret
metadata:
  name: "{{ .Release.Name }}"
stringData:
  KEY: not-a-real-key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "{{ .Release.Name }}"
spec:
  selector:
    matchLabels: { app: "{{ .Release.Name }}" }
  template:
    metadata:
      labels: { app: "{{ .Release.Name }}" }
    spec:
      serviceAccountName: "{{ .Release.Name }}"
      containers:
        - name: shop
          image: "{{ .Values.image }}"
          env:
            - { name: GREETING, value: "{{ .Values.greeting }}" }
          readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 }
          envFrom:
            - secretRef: { name: "{{ .Release.Name }}" }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: "{{ .Release.Name }}"
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: "{{ .Release.Name }}" }
  maxReplicas: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "{{ .Release.Name }}"
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: "{{ .Release.Name }}" }
