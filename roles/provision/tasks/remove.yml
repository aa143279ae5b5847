---
- name: Remove the VM
  drawbridge.proxmox._provision: {state: absent}
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __provision_result
  changed_when: __provision_result.made_changes | default(false)
