---
# The first gives the VM a disk. The second formats it inside Windows, if it is blank.
provision_vm__20_data:
  disks: [{slot: scsi1, size: 200G}]
windows_bootstrap_disks: [{slot: scsi1, letter: D, label: Data}]
