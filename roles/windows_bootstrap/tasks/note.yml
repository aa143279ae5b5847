---
- name: Note the guest  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    windows_bootstrap_result: "{{ __windows_bootstrap_task.summary }}"
    provision_machine: "{{ __windows_bootstrap_task.machine | default(omit) }}"
  when: __windows_bootstrap_task.summary is defined
