---
- name: Bring the VM to its declared state
  ansible.builtin.import_tasks: converge.yml

- name: Lead later plays to the guest  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    provision_machine: "{{ __provision_result.machine }}"
    __provision_handed_over: "{{ __provision_found | list }}"
    ansible_connection: "{{ __provision_found.ansible_connection | default(omit) }}"
    ansible_host: "{{ __provision_found.ansible_host | default(omit) }}"
    ansible_port: "{{ __provision_found.ansible_port | default(omit) }}"
    ansible_user: "{{ __provision_found.ansible_user | default(omit) }}"
    ansible_password: >-
      {{ lookup('drawbridge.proxmox._own', 'provision_vm.cloud_init.password')
         if 'ansible_password' in __provision_found else omit }}
    ansible_ssh_extra_args: "{{ __provision_found.ansible_ssh_extra_args | default(omit) }}"
    proxmox_host_keys: "{{ __provision_found.proxmox_host_keys | default(omit) }}"
    proxmox_winrm_wait: "{{ __provision_found.proxmox_winrm_wait | default(omit) }}"
  vars:
    __provision_found: "{{ __provision_result.connection | default({}) }}"
  no_log: "{{ 'ansible_password' in __provision_found }}"
