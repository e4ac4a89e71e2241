apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: production-by-group
spec:
  judges: Grant
  when: "tier == 'production'"
  require: "!has(grant.subject.user)"
  message: Production is entered through groups.
  remedy: Grant the role to a group.
