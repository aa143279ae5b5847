---
# docs/how-to/import.md lists the variables.
- name: Import the cluster's VMs
  hosts: "{{ query('drawbridge.proxmox._hosts', 'start', pattern='localhost') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Write the inventory
      drawbridge.proxmox._import:
      run_once: true
