---
- name: Bring the VM to its declared state
  drawbridge.proxmox._provision:
    vm: "{{ provision_vm }}"
    host: "{{ inventory_hostname }}"
    owner: "{{ provision_owner | default(none) }}"
    adopt: "{{ provision_adopt | bool }}"
    wait: "{{ provision_wait | bool }}"
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __provision_result
  changed_when: __provision_result.steps | default([]) | length > 0
