apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcedistributions.apps.kruise.io
spec:
  group: apps.kruise.io
  names:
    kind: ResourceDistribution
    listKind: ResourceDistributionList
    plural: resourcedistributions
    shortNames:
    - distributor
    singular: resourcedistribution
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.desired
      name: TOTAL
      type: integer
    - jsonPath: .status.succeeded
      name: SUCCEED
      type: integer
    - jsonPath: .status.failed
      name: FAILED
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A ResourceDistribution keeps copies of one Secret or ConfigMap in many namespaces.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What to copy, and where to.
            properties:
              resource:
                description: The whole Secret or ConfigMap, with its name and no namespace.
                type: object
                x-kubernetes-embedded-resource: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: only a v1 Secret or ConfigMap can be distributed
                  rule: self.apiVersion == 'v1' && self.kind in ['Secret', 'ConfigMap']
                - message: metadata.name is required
                  rule: has(self.metadata) && has(self.metadata.name)
                - message: the resource's kind and name are immutable
                  rule: self.kind == oldSelf.kind && self.metadata.name == oldSelf.metadata.name
              targets:
                description: "The namespaces that get a copy: all that any field chooses, less the excluded."
                properties:
                  allNamespaces:
                    description: Every namespace but kube-system and kube-public.
                    type: boolean
                  excludedNamespaces:
                    description: Namespaces that get no copy, whatever else chooses them.
                    properties:
                      list:
                        description: The namespaces.
                        items:
                          properties:
                            name:
                              description: The namespace's name.
                              type: string
                          type: object
                        type: array
                    type: object
                  includedNamespaces:
                    description: Namespaces chosen by name. One that does not exist counts as failed until it does.
                    properties:
                      list:
                        description: The namespaces.
                        items:
                          properties:
                            name:
                              description: The namespace's name.
                              type: string
                          type: object
                        type: array
                    type: object
                  namespaceLabelSelector:
                    description: Namespaces chosen by label. An empty selector chooses none.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          properties:
                            key:
                              description: The label to look at.
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: At least one for In and NotIn; none for the other operators.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be there, with these values.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
            required:
            - resource
            - targets
            type: object
          status:
            description: How far the copying has come. A count of zero is left out.
            properties:
              conditions:
                description: One for each way to fail. True means that it has happened.
                items:
                  properties:
                    failedNamespace:
                      description: The namespaces where it happened.
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    reason:
                      description: The cause, in words.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: The way to fail, such as ConflictOccurred.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              desired:
                description: How many namespaces should have a copy.
                format: int32
                type: integer
              failed:
                description: How many of them do not.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              succeeded:
                description: How many of them have a current one.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
