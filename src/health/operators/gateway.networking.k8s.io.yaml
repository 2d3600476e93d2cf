# The Gateway API. A route that no gateway has taken up gets no status. The entry for a former parent can stay behind.
- &route
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  current: |
    [status.?parents.orValue([]).map(p, p.conditions.filter(c,
      !has(c.observedGeneration) || c.observedGeneration == metadata.?generation.orValue(1)
    )).filter(fresh, size(fresh) > 0)].all(parents,
      (size(parents) > 0 || size(spec.?parentRefs.orValue([])) == 0) &&
      parents.all(conditions, conditions.all(c,
        c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] ? c.status == 'True' :
          c.type != 'PartiallyInvalid' || c.status != 'True')))
- {<<: *route, kind: GRPCRoute}
- {<<: *route, kind: TCPRoute}
- {<<: *route, kind: TLSRoute}
- {<<: *route, kind: UDPRoute}
