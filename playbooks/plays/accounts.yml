---
- name: Delete the computer accounts
  hosts: all
  gather_facts: false
  tasks:
    - name: Go on to the machines if none has a domain
      ansible.builtin.meta: end_play
      when:
        - lookup('drawbridge.proxmox._own', 'domain_join_domain is undefined')
        - >-
          lookup('drawbridge.proxmox._own',
                 'ansible_play_hosts | map("extract", hostvars) | selectattr("domain_join_domain", "defined") | list == []')

    - name: Pass over the hosts that are no members
      ansible.builtin.meta: end_host
      when: >-
        lookup('drawbridge.proxmox._own',
        'provision_vm is undefined or domain_join_domain is undefined or domain_controller_domain is defined
        or not domain_join_remove_account | default(true) | bool')

    - name: Find out whether the VM would go
      ansible.builtin.import_role:
        name: drawbridge.proxmox.provision
        tasks_from: remove
        rolespec_validate: false
      module_defaults:
        drawbridge.proxmox._provision: {armed: false}

    - name: Pass over the VMs that stay, and those without Windows
      ansible.builtin.meta: end_host
      when: provision_machine.status != 'would be removed' or provision_machine.os != 'windows'

    - name: Delete the computer account
      drawbridge.proxmox._domain_account:
        confirmed: "{{ lookup('drawbridge.proxmox._armed') }}"
