---
# docs/how-to/ssh-config.md
- name: Choose the hosts for the SSH config
  hosts: "{{ query('drawbridge.proxmox._hosts', 'start') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  tasks:
    - name: Check the file
      drawbridge.proxmox._ssh_config: {stage: begin}
      delegate_to: localhost
      run_once: true
      vars: {__drawbridge_quiet: true}

- name: Find the guests
  hosts: "{{ query('drawbridge.proxmox._hosts', 'over_ssh') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Find the guest
      drawbridge.proxmox._ssh_config: {stage: find}

- name: Write the SSH config
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Write the file
      drawbridge.proxmox._ssh_config: {stage: write}
      delegate_to: localhost
      run_once: true
