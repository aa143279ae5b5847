---
- name: Set up Windows
  hosts: "{{ lookup('drawbridge.proxmox._own', 'hostvars | default(none) | drawbridge.proxmox._windows_hosts') }}"
  gather_facts: false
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
      vars:
        # The join renames the host too, which saves a restart.
        __windows_bootstrap_joins: >-
          {{ domain_join_domain is defined and domain_controller_domain is undefined
             and domain_join_state | default('present') == 'present' }}
