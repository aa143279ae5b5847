---
- name: Set up Windows
  drawbridge.proxmox._windows_bootstrap:
    keep_name: "{{ __windows_bootstrap_joins | default(false) }}"
  register: __windows_bootstrap_task

- name: Lead later plays to the guest  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    windows_bootstrap_result: "{{ __windows_bootstrap_guest | combine({'steps': __windows_bootstrap_task.steps}) }}"
    provision_machine: >-
      {{ __windows_bootstrap_machine
         | combine({'addresses': __windows_bootstrap_guest.addresses, 'reachable': __windows_bootstrap_task.reachable})
         if __windows_bootstrap_machine and __windows_bootstrap_guest else omit }}
    __provision_handed_over: >-
      {{ lookup('drawbridge.proxmox._own', '__provision_handed_over | default([])') | union(__windows_bootstrap_found | list) }}
    ansible_connection: "{{ __windows_bootstrap_found.ansible_connection | default(omit) }}"
    ansible_host: "{{ __windows_bootstrap_found.ansible_host | default(omit) }}"
    ansible_port: "{{ __windows_bootstrap_found.ansible_port | default(omit) }}"
    ansible_user: "{{ __windows_bootstrap_found.ansible_user | default(omit) }}"
    ansible_password: >-
      {{ lookup('drawbridge.proxmox._own', 'windows_bootstrap_admin_password | default(provision_vm.cloud_init.password, true)')
         if 'ansible_password' in __windows_bootstrap_found else omit }}
    proxmox_winrm_certificate: "{{ __windows_bootstrap_found.proxmox_winrm_certificate | default(omit) }}"
    proxmox_winrm_wait: "{{ __windows_bootstrap_found.proxmox_winrm_wait | default(omit) }}"
  vars:
    __windows_bootstrap_machine: "{{ lookup('drawbridge.proxmox._own', 'provision_machine | default({})') }}"
    __windows_bootstrap_guest: "{{ __windows_bootstrap_task.guest | default({}) }}"
    __windows_bootstrap_found: "{{ __windows_bootstrap_task.connection | default({}) }}"
  no_log: true
