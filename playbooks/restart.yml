---
- name: Plan the fleet
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __drawbridge_playbook: restart
- name: Plan the steps inside Windows, if the run is bound to a digest
  ansible.builtin.import_playbook: plays/plan_windows.yml
- name: Roll
  ansible.builtin.import_playbook: plays/roll.yml
  vars:
    __drawbridge_act: Restart
- name: Sum up
  ansible.builtin.import_playbook: plays/rolled.yml
