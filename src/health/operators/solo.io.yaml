# Gloo Edge. Each installation reports under its namespace. Older releases give a number, where 1 is Accepted.
- &accepted
  apiVersion: gateway.solo.io/v1
  current: |
    (has(status.statuses) ? status.statuses.map(key, status.statuses[key]) : has(status.state) ? [status] : [])
      .all(report, report.?state.orValue(0) in ['Accepted', 1])
- {<<: *accepted, apiVersion: gloo.solo.io/v1}
