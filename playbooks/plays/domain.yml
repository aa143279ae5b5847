---
# domain_join_domain may be set for the whole inventory, Linux VMs and controllers included.
- name: Create the forests
  hosts: &hosts "{{ lookup('drawbridge.proxmox._own', 'hostvars | default(none) | drawbridge.proxmox._windows_hosts') }}"
  gather_facts: false
  vars: &stage
    __domain_concerned: >-
      {{ provision_vm is undefined or (provision_machine.os == 'windows' and provision_machine.status == 'running') }}
    __domain_replica: "{{ domain_controller_mode | default('') == 'replica' }}"
  tasks:
    - name: Pass over the other hosts
      ansible.builtin.meta: end_host
      when: >-
        lookup('drawbridge.proxmox._own',
               'domain_controller_domain is undefined or __domain_replica or not __domain_concerned')

    - &promote
      name: Make a domain controller
      ansible.builtin.include_role:
        name: drawbridge.proxmox.domain_controller
        # Its task checks the variables, and names a code and a fix.
        rolespec_validate: false

- name: Add the further domain controllers
  hosts: *hosts
  gather_facts: false
  vars: *stage
  tasks:
    - name: Pass over the other hosts
      ansible.builtin.meta: end_host
      when: >-
        lookup('drawbridge.proxmox._own',
               'domain_controller_domain is undefined or not __domain_replica or not __domain_concerned')

    - *promote

- name: Join the domain
  hosts: *hosts
  gather_facts: false
  vars: *stage
  tasks:
    - name: Pass over the other hosts
      ansible.builtin.meta: end_host
      when: >-
        lookup('drawbridge.proxmox._own',
               'domain_join_domain is undefined or domain_controller_domain is defined or not __domain_concerned')

    - name: Join the domain
      ansible.builtin.include_role:
        name: drawbridge.proxmox.domain_join
        rolespec_validate: false
