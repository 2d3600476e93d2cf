apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - controller.yaml
# No image is published. Build one from the Dockerfile, and name it here:
# images:
#   - {name: registry.example.com/lumper, newName: <your registry>/lumper, newTag: <your tag>}
