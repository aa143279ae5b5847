---
provision_vm__web:
  cpu: {cores: 2}
  disks: [{slot: scsi0, size: 20G}]
roll_after: check.yml
