---
- name: Log in
  ansible.builtin.raw: exit 0
  vars:
    ansible_become: false
  changed_when: false
