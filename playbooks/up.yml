---
- name: Plan the fleet
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __drawbridge_playbook: up

- name: Plan the steps inside Windows, if the run is bound to a digest
  ansible.builtin.import_playbook: plays/plan_windows.yml

- name: Build the templates that are missing
  ansible.builtin.import_playbook: plays/templates.yml

- name: Bring the machines up
  ansible.builtin.import_playbook: plays/machines.yml

- name: Restart in batches
  ansible.builtin.import_playbook: plays/roll.yml
  vars:
    __drawbridge_act: Apply the change and restart

- name: Set up Windows and the domain
  ansible.builtin.import_playbook: plays/windows.yml

- name: Sum up
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Machines
      drawbridge.proxmox._summary:
      delegate_to: localhost
      run_once: true
