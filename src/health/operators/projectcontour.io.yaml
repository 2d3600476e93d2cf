# Contour. An orphan is a child that no root includes yet, and the root may come in a later pallet.
- apiVersion: projectcontour.io/v1
  kind: HTTPProxy
  current: status.currentStatus in ['valid', 'orphaned']
- apiVersion: projectcontour.io/v1alpha1
  kind: ExtensionService
  current: status.conditions.exists(c, c.type == 'Valid' && c.status == 'True')
