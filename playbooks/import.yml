---
# docs/import.md lists the variables.
- name: Import the cluster's VMs
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write the inventory
      drawbridge.proxmox._import:
