# Replaces the Service of the general layer: here the tills are outside the cluster's network.
apiVersion: v1
kind: Service
metadata:
  name: checkout
  annotations:
    networking.gke.io/load-balancer-type: Internal
spec:
  type: LoadBalancer
  selector:
    app: checkout
  ports:
    - {port: 80, targetPort: http}
