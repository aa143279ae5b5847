---
- name: Remove the VM
  drawbridge.proxmox._provision:
    vm: "{{ provision_vm }}"
    host: "{{ inventory_hostname }}"
    owner: "{{ provision_owner | default(none) }}"
    state: absent
  delegate_to: localhost
  vars:
    ansible_become: false
  check_mode: "{{ ansible_check_mode or provision_dry_run | bool }}"
  register: __provision_result
  changed_when: __provision_result is changed and not provision_dry_run | bool

- name: Note what became of the VM
  ansible.builtin.set_fact:
    provision_machine: "{{ __provision_result.machine }}"
