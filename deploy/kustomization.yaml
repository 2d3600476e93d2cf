apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - controller.yaml
# No image is published. Publish one with `lumper image push`, and name it here:
# images:
#   - {name: registry.example.com/lumper, newName: <your registry>/lumper, digest: <its digest>}
