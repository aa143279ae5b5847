---
- name: Find every problem before the first change
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __drawbridge_playbook: preflight
