---
- name: Finish
  drawbridge.proxmox._roll: {stage: finish}
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __roll_finished
- name: Note the steps
  ansible.builtin.set_fact:
    provision_machine: "{{ __roll_finished.machine }}"
