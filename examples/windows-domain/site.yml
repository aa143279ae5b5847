---
- name: Bring the VMs and the domain up
  ansible.builtin.import_playbook: drawbridge.proxmox.up

# Your own roles go here. They need no address, password, certificate or wait.
- name: Configure the members
  hosts: members
  gather_facts: false
  tasks:
    - name: Log in over WinRM
      ansible.windows.win_ping:
      when: not ansible_check_mode
