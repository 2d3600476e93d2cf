# NGINX Ingress Controller. With a Warning the resource is served, if not in full.
- &served
  apiVersion: k8s.nginx.org/v1
  kind: VirtualServer
  current: status.state in ['Valid', 'Warning']
- {<<: *served, kind: VirtualServerRoute}
- {<<: *served, kind: TransportServer}
