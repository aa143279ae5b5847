---
- name: Plan the fleet
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __drawbridge_playbook: plan

- name: Plan the steps inside Windows
  ansible.builtin.import_playbook: plays/plan_windows.yml

- name: Report
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Show the plan
      drawbridge.proxmox._conclude: {stage: report}
      delegate_to: localhost
      run_once: true

    - name: Judge the plan
      drawbridge.proxmox._conclude: {stage: verdict}
      delegate_to: localhost
      run_once: true
      vars: {__drawbridge_quiet: true}
