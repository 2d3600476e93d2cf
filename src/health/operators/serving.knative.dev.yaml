# Knative Serving. A revision that has failed is never tried again, and it has no Stalled to say so.
- &service
  apiVersion: serving.knative.dev/v1
  kind: Service
  failed: status.conditions.exists(c, c.status == 'False' && c.?reason.orValue('') == 'RevisionFailed')
  current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
- {<<: *service, kind: Configuration}
