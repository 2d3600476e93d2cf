# KubeVirt. A machine that is meant to be off has Ready: False. Its observedGeneration moves only when it restarts.
- apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  ignoresGeneration: true
  current: |
    status.?ready.orValue(false) ||
    status.printableStatus == 'Stopped' && !spec.?running.orValue(false) && spec.?runStrategy.orValue('') != 'Always'
- apiVersion: kubevirt.io/v1
  kind: VirtualMachineInstance
  failed: status.phase == 'Failed'
  current: status.phase == 'Succeeded' || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')

# Containerized Data Importer. A volume that waits for its first machine or for an upload has done its part.
- apiVersion: cdi.kubevirt.io/v1beta1
  kind: DataVolume
  failed: status.phase == 'Failed'
  current: status.phase in ['Succeeded', 'WaitForFirstConsumer', 'PendingPopulation', 'UploadReady']
