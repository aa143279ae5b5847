---
- name: Remove the VM
  drawbridge.proxmox._provision:
    vm: "{{ provision_vm }}"
    host: "{{ inventory_hostname }}"
    owner: "{{ provision_owner | default(none) }}"
    state: absent
    dry_run: "{{ provision_dry_run | bool }}"
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __provision_result

- name: Note what became of the VM
  ansible.builtin.set_fact:
    provision_machine: "{{ __provision_result.machine }}"
