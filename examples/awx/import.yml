---
- name: Import the cluster's VMs
  ansible.builtin.import_playbook: drawbridge.proxmox.import
