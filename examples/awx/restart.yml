---
- name: Restart the VMs that wait for it
  ansible.builtin.import_playbook: drawbridge.proxmox.restart
