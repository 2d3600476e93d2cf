apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: checkout
spec:
  podSelector:
    matchLabels:
      app: checkout
  ingress:
    - from:
        - ipBlock:
            cidr: ${till_network}
      ports:
        - port: http
