---
# Where a page starts unless it shows a fleet.yml of its own. The lab exports the connection settings.
all:
  vars:
    provision_owner: prod
    ansible_connection: drawbridge.proxmox.ssh
    provision_vm:
      clone: debian-13
      memory: 2G
      cloud_init:
        user: ops
        ssh_keys: ["{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"]
  children:
    web:
      hosts:
        web[01:03]:
