# Flagger. Failed stays from the last analysis until the next begins, so it is no verdict on this revision.
- apiVersion: flagger.app/v1beta1
  kind: Canary
  current: status.phase in ['Initialized', 'Succeeded']
