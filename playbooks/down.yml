---
- name: Find out whose machines these are
  hosts: "{{ query('drawbridge.proxmox._hosts', 'start') }}"
  gather_facts: false
  # One task checks the whole fleet, and its failure is every host's.
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  tasks:
    - name: Check the owners
      drawbridge.proxmox._declare:
      delegate_to: localhost
      run_once: true
      vars: {__drawbridge_quiet: true}

# Before the machines, so that an interrupted run finds the VM again, and while the controllers still run.
- name: Delete the computer accounts
  ansible.builtin.import_playbook: plays/accounts.yml

- name: Take the machines down
  hosts: all
  gather_facts: false
  # Not a variable, which set_fact would outrank.
  module_defaults:
    drawbridge.proxmox._provision:
      armed: "{{ lookup('drawbridge.proxmox._armed') }}"
  tasks:
    - name: Remove
      ansible.builtin.import_role:
        name: drawbridge.proxmox.provision
        tasks_from: remove
        rolespec_validate: false
      when: lookup('drawbridge.proxmox._stage', 'declared')

    - name: Machines  # noqa: run-once[task]
      drawbridge.proxmox._summary:
        armed: "{{ lookup('drawbridge.proxmox._armed') }}"
      delegate_to: localhost
      run_once: true
