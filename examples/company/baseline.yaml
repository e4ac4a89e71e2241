# What the company has always put into every namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: company-endpoints
data:
  tracing: http://tracing.observability:4317
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: company-contacts
data:
  security: security@example.com
