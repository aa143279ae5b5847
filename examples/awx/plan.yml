---
- name: Plan the fleet
  ansible.builtin.import_playbook: drawbridge.proxmox.plan
