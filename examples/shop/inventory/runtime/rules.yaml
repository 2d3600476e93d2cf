apiVersion: shop.example.com/v1
kind: ReorderRule
metadata:
  name: fresh-food
  namespace: shop
spec:
  aisle: fresh-food
  below: ${reorder_below}
  automatic: ${auto_order}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: inventory
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-reorder-rules
rules:
  - apiGroups: [shop.example.com]
    resources: [reorderrules]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: inventory
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-reorder-rules}
subjects:
  - {kind: ServiceAccount, name: inventory}
