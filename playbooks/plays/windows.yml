---
- name: Set up Windows
  hosts: "{{ lookup('drawbridge.proxmox._own', 'hostvars | default(none) | drawbridge.proxmox._windows_hosts') }}"
  gather_facts: false
  vars:
    __drawbridge_up: true
  tasks:
    - name: Pass over the other hosts
      ansible.builtin.meta: end_host
      when: >-
        lookup('drawbridge.proxmox._own',
               'not (provision_machine.bootstrap | default(false) and provision_machine.status == "running")')

    - name: Set up Windows
      ansible.builtin.include_role:
        name: drawbridge.proxmox.windows_bootstrap
        # Its task checks the variables, and names a code and a fix.
        rolespec_validate: false
