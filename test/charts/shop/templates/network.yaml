apiVersion: v1
kind: Service
metadata:
  name: "{{ .Release.Name }}"
spec:
  selector: { app: "{{ .Release.Name }}" }
  ports:
    - { port: 80, targetPort: 8080 }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: "{{ .Release.Name }}"
spec:
  rules:
    - host: "{{ .Values.host }}"
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: "{{ .Release.Name }}"
                port: { number: 80 }
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "{{ .Release.Name }}"
spec:
  podSelector:
    matchLabels: { app: "{{ .Release.Name }}" }
  ingress:
    - ports: [{ port: 8080 }]
      {{- if not .Values.networkPolicy.allowExternal }}
      from: [{ podSelector: {} }]
      {{- end }}
{{- end }}
