apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagelistpulljobs.apps.kruise.io
spec:
  group: apps.kruise.io
  names:
    kind: ImageListPullJob
    listKind: ImageListPullJobList
    plural: imagelistpulljobs
    singular: imagelistpulljob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.desired
      name: TOTAL
      type: integer
    - jsonPath: .status.succeeded
      name: SUCCEEDED
      type: integer
    - jsonPath: .status.completed
      name: COMPLETED
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An ImageListPullJob has nodes pull images before any pod needs them.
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
            description: Which images to pull, onto which nodes.
            properties:
              completionPolicy:
                default:
                  type: Always
                description: When the job ends.
                properties:
                  activeDeadlineSeconds:
                    description: "With Always: pulls that have not ended this long after the start fail."
                    format: int64
                    minimum: 1.0
                    type: integer
                  ttlSecondsAfterFinished:
                    description: "With Always: the job is deleted this long after its end, also after a failure."
                    format: int32
                    minimum: 0.0
                    type: integer
                  type:
                    default: Always
                    description: Always ends once every pull has ended. Never stays, and follows new nodes and edits.
                    enum:
                    - Always
                    - Never
                    type: string
                type: object
              imagePullPolicy:
                description: Always asks the registry even for an image that the node has. The default is IfNotPresent.
                enum:
                - Always
                - IfNotPresent
                type: string
              images:
                description: The images to pull, each once.
                items:
                  pattern: ^\S+$
                  type: string
                maxItems: 255
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: an image is named twice
                  rule: size(self) > 128 || self.all(a, self.exists_one(b, b in [a]))
              parallelism:
                description: "How many nodes pull one image at a time: a number, or a percentage of the nodes. The default is 1; 0 pauses."
                minimum: 0.0
                pattern: ^[0-9]{1,9}%$
                x-kubernetes-int-or-string: true
              podSelector:
                description: Pull onto the nodes that run these pods of the job's namespace.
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
              pullPolicy:
                default:
                  backoffLimit: 3
                  timeoutSeconds: 600
                description: How long and how often to try.
                properties:
                  backoffLimit:
                    default: 3
                    description: How often a failed pull of one image onto one node is tried again.
                    format: int32
                    minimum: 0.0
                    type: integer
                  timeoutSeconds:
                    default: 600
                    description: How long one try may take.
                    format: int32
                    minimum: 1.0
                    type: integer
                type: object
              pullSecrets:
                description: The names of image pull Secrets in the job's namespace.
                items:
                  type: string
                type: array
              sandboxConfig:
                description: Metadata for the pods that pull, which the kubelet hands to the container runtime with the pull.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations of each pod that pulls.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels of each pod that pulls.
                    type: object
                type: object
              selector:
                description: Pull onto these nodes. With neither this nor podSelector, onto all.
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
                  names:
                    description: The names of nodes.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-map-type: atomic
            required:
            - completionPolicy
            - images
            type: object
            x-kubernetes-validations:
            - message: set selector or podSelector, not both
              rule: "!has(self.selector) || !has(self.podSelector)"
          status:
            description: How far the pulls have come, counted in images.
            properties:
              active:
                description: How many are being pulled now.
                format: int32
                type: integer
              completed:
                description: How many have been pulled or given up on every node.
                format: int32
                type: integer
              completionTime:
                description: When the last pull ended. A job of type Never has none.
                format: date-time
                type: string
              desired:
                description: How many images the job has.
                format: int32
                type: integer
              failedImageStatuses:
                description: The images that some node could not pull.
                items:
                  properties:
                    imagePullJob:
                      description: OpenKruise's child job for the image. Lumper makes none, and leaves this out.
                      type: string
                    message:
                      description: The nodes that could not pull it, and why.
                      type: string
                    name:
                      description: The image.
                      type: string
                  type: object
                type: array
              startTime:
                description: When the job was first seen.
                format: date-time
                type: string
              succeeded:
                description: How many are on every node.
                format: int32
                type: integer
            required:
            - desired
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
