---
- name: Bring the VMs up
  ansible.builtin.import_playbook: drawbridge.proxmox.up

- name: Wait for the cluster
  hosts: all
  gather_facts: false
  tasks:
    - name: Wait until the node is ready
      ansible.builtin.import_tasks: tasks/ready.yml
      when: not ansible_check_mode
