---
- name: Delete the computer accounts
  hosts: "{{ query('drawbridge.proxmox._hosts', 'accounts', survivor=true) }}"
  gather_facts: false
  tasks:
    - name: Find out whether the VM would go
      ansible.builtin.import_role:
        name: drawbridge.proxmox.provision
        tasks_from: remove
        rolespec_validate: false
      module_defaults:
        drawbridge.proxmox._provision: {armed: false}
      when: lookup('drawbridge.proxmox._stage', 'has_account')
      vars: {__drawbridge_quiet: true}

    - name: Delete the computer account
      drawbridge.proxmox._domain_account:
        confirmed: "{{ lookup('drawbridge.proxmox._armed') }}"
      when: lookup('drawbridge.proxmox._stage', 'account_goes')
