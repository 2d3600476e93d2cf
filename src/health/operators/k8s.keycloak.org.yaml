# The Keycloak operator.
- apiVersion: k8s.keycloak.org/v2alpha1
  kind: Keycloak
  current: |
    status.conditions.exists(c, c.type == 'Ready' && string(c.status).lowerAscii() == 'true') &&
    !status.conditions.exists(c, c.type in ['HasErrors', 'RollingUpdate'] && string(c.status).lowerAscii() == 'true')
