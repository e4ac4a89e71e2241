apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: outsiders-end
spec:
  judges: Grant
  when: "has(grant.subject.user) && !grant.subject.user.endsWith('@example.com')"
  require: "has(grant.until)"
  message: An outsider's access must end.
  remedy: Set until to the end of the contract.
