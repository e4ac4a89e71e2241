apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: own-service-accounts
spec:
  judges: Grant
  when: "has(grant.subject.serviceAccount)"
  require: "grant.subject.serviceAccount.startsWith(request.metadata.namespace + '/')"
  message: A service account must be the team's own.
  remedy: Use one from the team's namespace.
