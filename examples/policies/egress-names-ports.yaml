apiVersion: berth.dev/v1alpha1
kind: Policy
metadata:
  name: egress-names-ports
spec:
  judges: Object
  when: "object.kind == 'NetworkPolicy' && has(object.spec.egress)"
  require: "object.spec.egress.all(rule, has(rule.ports) || rule.to.all(peer, !has(peer.ipBlock)))"
  message: Traffic to an address must name its ports.
  remedy: Set ports on that entry of allowTo.
