apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reorderrules.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: ReorderRule, plural: reorderrules, singular: reorderrule}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [aisle, below]
              properties:
                aisle: {type: string}
                below: {type: integer, minimum: 0}
                automatic: {type: boolean}
