---
# With localhost, since Ansible would pass over a play on an empty inventory and exit with 0.
- name: Make sure that the inventory is whole
  hosts: "{{ query('drawbridge.proxmox._hosts', 'start', pattern='all:localhost') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  tasks:
    - name: Check the inventory
      drawbridge.proxmox._prune: {stage: check}
      delegate_to: localhost
      run_once: true
      vars: {__drawbridge_quiet: true}

- name: Plan the fleet
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __drawbridge_playbook: prune

- name: Plan the steps inside Windows
  ansible.builtin.import_playbook: plays/plan_windows.yml

# An orphan is no host's, so no host is to count as changed.
- name: Remove the orphans
  hosts: localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Orphans
      drawbridge.proxmox._prune: {stage: remove}
      run_once: true
