---
- name: Patch the VMs, and roll back one that fails
  ansible.builtin.import_playbook: drawbridge.proxmox.patch
