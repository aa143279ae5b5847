---
# First, so that an interrupted run finds the VM again, and while the controllers still run.
- name: Delete the computer accounts
  ansible.builtin.import_playbook: plays/accounts.yml

- name: Take the machines down
  hosts: all
  gather_facts: false
  vars:
    provision_dry_run: "{{ not confirm | default(false) | bool }}"
  tasks:
    - name: Remove
      ansible.builtin.import_role:
        name: drawbridge.proxmox.provision
        tasks_from: remove
      when: provision_vm is defined

    - name: List the machines
      ansible.builtin.import_tasks: tasks/table.yml

    - name: Say how to confirm  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: Nothing was removed. To remove these VMs and their disks, run again with -e confirm=true.
      run_once: true
      when: provision_dry_run
