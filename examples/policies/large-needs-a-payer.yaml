apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: large-needs-a-payer
spec:
  judges: Request
  kinds: [Environment]
  when: "request.spec.size == 'large'"
  require: "'cost-center' in team.labels"
  message: A large environment needs a cost centre.
  remedy: Ask the platform team to label your Team with cost-center.
