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
      delegate_to: localhost
      run_once: true

    - name: Say how to confirm  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: >-
          Nothing was removed. To remove these VMs and their disks, run again with -e confirm=true.{{
          ' It counts only as an extra variable, and only while provision_dry_run is false.'
          if lookup('drawbridge.proxmox._own', 'confirm | default(false) | bool') else '' }}
      run_once: true
      when: not lookup('drawbridge.proxmox._armed')
