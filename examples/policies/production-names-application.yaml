apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: production-names-application
spec:
  judges: Request
  kinds: [Environment]
  when: "tier == 'production'"
  require: "has(request.spec.application)"
  message: Production must say what runs there.
  remedy: Set application.
