---
- name: Read the host
  drawbridge.proxmox._domain_controller:
    stage: survey
  register: __domain_controller_survey

- name: Promote the host and make the OUs
  drawbridge.proxmox._domain_controller:
    stage: apply
    survey: "{{ __domain_controller_survey }}"
  register: __domain_controller_outcome

- name: Note the result, and the account for later tasks
  ansible.builtin.import_tasks: ../../domain_join/tasks/note.yml
  vars:
    __domain_role: domain_controller  # noqa: var-naming[no-role-prefix]
    __domain_outcome: "{{ __domain_controller_outcome }}"  # noqa: var-naming[no-role-prefix]
