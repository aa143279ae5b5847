---
- name: Build the templates
  hosts: all
  gather_facts: false
  tasks:
    - name: Go on to the machines if no template is declared
      ansible.builtin.meta: end_play
      when:
        - lookup('drawbridge.proxmox._own', 'cloud_templates is undefined')
        - >-
          lookup('drawbridge.proxmox._own',
                 'ansible_play_hosts | map("extract", hostvars) | selectattr("cloud_templates", "defined") | list == []')

    - name: Build the templates that these hosts clone  # noqa: run-once[task]
      drawbridge.proxmox._cloud_templates:
        hosts: "{{ ansible_play_hosts }}"
      delegate_to: localhost
      vars:
        ansible_become: false
      run_once: true
      register: __cloud_templates

    - name: Go on to the machines if every template is ready
      ansible.builtin.meta: end_play
      when: __cloud_templates.held | length == 0

    - name: Pass over the hosts whose template is ready
      ansible.builtin.meta: end_host
      when: lookup('drawbridge.proxmox._own', 'inventory_hostname not in __cloud_templates.held')

    - name: Hold back a new VM whose template is missing
      drawbridge.proxmox._template_clone:
        name: "{{ provision_vm.name | default(inventory_hostname) }}"
        vmid: "{{ provision_vm.vmid | default(omit) }}"
        node: "{{ provision_vm.node | default(omit) }}"
        template: "{{ __cloud_templates.held[inventory_hostname] }}"
      delegate_to: localhost
      vars:
        ansible_become: false
      register: __cloud_template_clone

    - name: Note the VM that awaits its template
      ansible.builtin.set_fact:
        __cloud_template_awaited: true
        provision_machine: "{{ __cloud_template_clone.machine }}"
      when: __cloud_template_clone.machine is defined
