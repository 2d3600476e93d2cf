# The Grafana operator. Each kind names its own condition, such as DashboardSynchronized. Early releases have none.
- apiVersion: grafana.integreatly.org/v1beta1
  kind: Grafana
  current: status.stage == 'complete' && status.stageStatus == 'success'
- apiVersion: grafana.integreatly.org/v1beta1
  current: |
    size(status) > 0 && !status.?NoMatchingInstances.orValue(false) && status.?lastMessage.orValue('') == '' &&
    status.?conditions.orValue([]).all(c,
      c.type.endsWith('Synchronized') ? c.status == 'True' :
        !(c.type in ['InvalidSpec', 'NoMatchingInstance', 'NoMatchingFolder']) || c.status != 'True')
