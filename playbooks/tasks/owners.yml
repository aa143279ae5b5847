---
- name: Check that each VM has an owner
  drawbridge.proxmox._owners:
    hosts: "{{ ansible_play_hosts }}"
  delegate_to: localhost
  vars:
    ansible_become: false
  run_once: true
