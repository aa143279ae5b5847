---
- name: Bring the machines up
  hosts: "{{ query('drawbridge.proxmox._hosts', 'machines', survivor=true) }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Build the templates
      drawbridge.proxmox._cloud_templates: {from_plan: true}
      delegate_to: localhost
      vars: &on_the_controller
        ansible_become: false
      run_once: true

    - name: Provision
      drawbridge.proxmox._provision: {from_plan: true}
      delegate_to: localhost
      vars: *on_the_controller
      register: __provision_result
      changed_when: __provision_result.made_changes | default(false)

    - name: Note the machines
      ansible.builtin.meta: end_play
      when: lookup('drawbridge.proxmox._hand_over', 'provisioned')
