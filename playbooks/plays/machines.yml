---
- name: Bring the machines up
  hosts: all
  gather_facts: false
  tasks:
    - name: Provision
      ansible.builtin.import_role:
        name: drawbridge.proxmox.provision
        # It would cost a fork per host, and the role's task checks the same.
        rolespec_validate: false
      vars:
        __provision_bootstrap_follows: true
      when: lookup('drawbridge.proxmox._own', 'provision_vm is defined and __cloud_template_awaited is undefined')
