apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: staging-ends
spec:
  judges: Grant
  when: "tier == 'staging' && !has(grant.subject.serviceAccount)"
  require: "grant.role == 'viewer' || has(grant.until)"
  message: Write access must end.
  remedy: Set until.
