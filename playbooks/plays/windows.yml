---
- name: Set up Windows and the domain
  hosts: "{{ query('drawbridge.proxmox._hosts', 'windows', survivor=true) }}"
  gather_facts: false
  # Each stage ends for all hosts before the next begins.
  strategy: ansible.builtin.linear
  vars:
    __drawbridge_up: true
  # The roles' own tasks check the variables, and name a code and a fix.
  tasks:
    - name: Set up Windows
      ansible.builtin.include_role: {name: drawbridge.proxmox.windows_bootstrap, rolespec_validate: false}
      when: lookup('drawbridge.proxmox._stage', 'bootstrap')

    - name: Create the forests
      ansible.builtin.include_role: {name: drawbridge.proxmox.domain_controller, rolespec_validate: false}
      when: lookup('drawbridge.proxmox._stage', 'forest')

    - name: Add the further domain controllers
      ansible.builtin.include_role: {name: drawbridge.proxmox.domain_controller, rolespec_validate: false}
      when: lookup('drawbridge.proxmox._stage', 'replica')

    - name: Join the domain
      ansible.builtin.include_role: {name: drawbridge.proxmox.domain_join, rolespec_validate: false}
      when: lookup('drawbridge.proxmox._stage', 'member')
