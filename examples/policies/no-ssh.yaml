apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: no-ssh
spec:
  judges: Object
  when: "object.kind == 'NetworkPolicy' && has(object.spec.ingress)"
  require: "object.spec.ingress.all(rule, !has(rule.ports) || rule.ports.all(each, !has(each.port) || each.port != 22))"
  message: No entry may name port 22.
  remedy: Use kubectl exec, which is audited.
