# Prometheus alerting rules. With the Prometheus operator, `groups` goes in the spec of a PrometheusRule.
# The metrics name no pallet: `lumper status` says which one it is.
groups:
  - name: lumper
    rules:
      - alert: LumperHasNoLeader
        expr: absent(lumper_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so nothing is updated or repaired.
      - alert: LumperPalletsFailing
        # Not by reason, which may change from one try to the next and would start the wait anew.
        expr: sum by (kind) (lumper_resources{state=~"failed|stalled"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} have failed. See `lumper status`."
      - alert: LumperPalletsWaiting
        expr: sum by (kind) (lumper_resources{state="waiting", reason!~"Suspended|OutsideWindow|Held"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} have been under way for an hour."
      - alert: LumperRegistryUnavailable
        expr: sum(lumper_source_unavailable) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Pallets keep their last revision, since their registry does not give them a newer one.
      - alert: LumperLeftSuspended
        expr: sum(lumper_suspended) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Something has been suspended for a day.
      - alert: LumperKeepsRepairing
        expr: sum(increase(lumper_events_total{reason="DriftRepaired"}[1h])) > 10
        labels: {severity: warning}
        annotations:
          summary: Something keeps changing shipped objects. The DriftFight event names it.
      - alert: LumperPanicked
        expr: increase(lumper_pass_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A pass panicked, which is a bug. The controller's log has the place.
