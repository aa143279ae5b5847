---
- name: Build the templates that are missing
  hosts: "{{ query('drawbridge.proxmox._hosts', 'templates') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Build the templates
      drawbridge.proxmox._cloud_templates: {from_plan: true}
      delegate_to: localhost
      vars:
        ansible_become: false
      run_once: true
