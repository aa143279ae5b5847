---
- name: Bring the VMs up
  ansible.builtin.import_playbook: drawbridge.proxmox.up

# What provisioners and a generated inventory did goes here. It needs no address, user or host key.
- name: Configure the guests
  hosts: all
  gather_facts: false
  tasks:
    - name: Log in
      ansible.builtin.ping:
