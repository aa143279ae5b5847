---
- name: Rebuild the VMs that are due
  ansible.builtin.import_playbook: drawbridge.proxmox.rebuild
