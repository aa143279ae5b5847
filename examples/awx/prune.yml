---
- name: Remove the VMs that have left the inventory
  ansible.builtin.import_playbook: drawbridge.proxmox.prune
