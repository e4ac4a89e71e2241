apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: production-restricted
spec:
  judges: Request
  kinds: [Environment]
  when: "tier == 'production'"
  require: "request.spec.?podSecurity.orValue('') == 'restricted'"
  message: Production enforces the restricted Pod Security level.
  remedy: "Set podSecurity: restricted."
