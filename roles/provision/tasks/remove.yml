---
- name: Remove the VM
  drawbridge.proxmox._provision: {state: absent}
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __provision_result

- name: Note the machine
  ansible.builtin.set_fact:
    provision_machine: "{{ __provision_result.machine }}"
  when: __provision_result.machine is defined
