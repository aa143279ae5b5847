---
- name: Find every problem before the first change
  hosts: all
  gather_facts: false
  # One task checks the whole fleet, and its failure is every host's.
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  tasks:
    - name: Preflight  # noqa: run-once[task]
      drawbridge.proxmox._preflight:
        hosts: "{{ ansible_play_hosts }}"
        ignore: "{{ preflight_ignore | default([]) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
      run_once: true
      when: lookup('drawbridge.proxmox._own', 'preflight_enabled | default(true) | bool')

    # Preflight reports a missing owner among the other problems, but can be told not to.
    - name: Check the owners
      ansible.builtin.import_tasks: ../tasks/owners.yml
