---
- name: Bring the VM to its declared state
  drawbridge.proxmox._provision:
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __provision_result
  changed_when: __provision_result.made_changes | default(false)

- name: Note the machine
  ansible.builtin.set_fact:
    provision_machine: "{{ __provision_result.machine }}"
  when: __provision_result.machine is defined
