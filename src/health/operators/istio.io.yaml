# Istio. Its CRDs promise a status, which istiod writes only for a few features.
- &configuration
  apiVersion: networking.istio.io/v1
  ignoresGeneration: true
  current: "true"
- {<<: *configuration, apiVersion: security.istio.io/v1}
- {<<: *configuration, apiVersion: telemetry.istio.io/v1}
- {<<: *configuration, apiVersion: extensions.istio.io/v1alpha1}
