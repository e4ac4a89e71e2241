apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: deployers-are-machines
spec:
  judges: Grant
  when: "grant.role == 'deployer'"
  require: "has(grant.subject.serviceAccount)"
  message: Only a service account may be a deployer.
  remedy: Give people the role developer.
