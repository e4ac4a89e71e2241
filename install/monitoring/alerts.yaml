# Prometheus alert rules for Berth. They need no particular job label. See docs/monitoring.md.
groups:
  - name: berth
    rules:
      - alert: BerthNoLeader
        expr: absent(leader_election_master_status{name="berth"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of Berth is the leader, so no access is being removed.
          description: Run berth doctor, and read the logs of the pods in berth-system.

      - alert: BerthNoStandby
        expr: count(leader_election_master_status{name="berth"}) < 2
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Berth runs without a standby.
          description: Find out why the second pod in berth-system is not running.

      - alert: BerthWatchSilent
        expr: max by (kind) (berth_watch_silence_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Berth does not see changes to {{ $labels.kind }}.
          description: The controller's /readyz says why. Check the API server, the network to it, and berth doctor.

      - alert: BerthAccessNotRemoved
        expr: max by (kind) (berth_requests_removing_access or berth_requests{reason="RemovingAccess"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Access that was removed from a request of kind {{ $labels.kind }} is still bound.
          description: Run berth doctor. The request's status.access lists the grants that are Removing.

      - alert: BerthRemovalsQueued
        expr: histogram_quantile(0.99, sum by (le) (rate(berth_recovery_queue_seconds_bucket{priority="removal"}[10m]))) > 30
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Removals of access wait more than 30 s for a worker.
          description: Look for a slow or throttling API server, and for a CPU limit on the controller.

      - alert: BerthResidualAccess
        expr: sum(increase(berth_revocations_total{outcome="Residual"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A subject whose grant was removed can still act through another binding.
          description: kubectl get revocations lists it, and spec.residual names the binding.

      - alert: BerthRequestsFailing
        expr: max by (kind, reason) (berth_requests{reason=~"CompositionFailed|RuleFailed|Forbidden|KindNotInstalled|Retrying"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Requests of kind {{ $labels.kind }} report {{ $labels.reason }}, which their teams cannot fix.
          description: Run berth doctor.

      - alert: BerthRolloutHalted
        expr: sum by (tier) (berth_rollout_requests{state="Broken"} and on (instance) leader_election_master_status{name="berth"} == 1) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A platform change broke requests in the {{ $labels.tier }} tier, and later waves wait.
          description: Run berth doctor to list them, then fix or revert the change.

      - alert: BerthApiCallsFailing
        # Other controllers export the same counter; the join keeps Berth's.
        expr: >-
          sum by (instance) (rate(rest_client_requests_total{code=~"5..|401|429|<error>"}[5m]))
          / sum by (instance) (rate(rest_client_requests_total[5m])) > 0.2
          and on (instance) leader_election_master_status{name="berth"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of Berth's calls to the API server fail.
          description: rest_client_requests_total has the status codes. 401 means credentials, 429 priority and fairness.
