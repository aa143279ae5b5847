---
- name: Bring the machines up
  hosts: "{{ query('drawbridge.proxmox._hosts', 'working', survivor=true) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Provision
      drawbridge.proxmox._provision: {from_plan: true}
      delegate_to: localhost
      vars:
        ansible_become: false
      register: __provision_result
      changed_when: __provision_result.made_changes | default(false)

    - name: Note the machines
      ansible.builtin.meta: end_play
      when: lookup('drawbridge.proxmox._hand_over', 'provisioned')
