# OpenShift. With sharded routers, one that admits the route is enough.
- apiVersion: route.openshift.io/v1
  kind: Route
  current: status.ingress.exists(router, router.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
