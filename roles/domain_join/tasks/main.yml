---
- name: Read the host
  drawbridge.proxmox._domain_join:
    stage: survey
  register: __domain_join_survey

- name: Bring the membership to its declared state
  drawbridge.proxmox._domain_join:
    stage: apply
    survey: "{{ __domain_join_survey }}"
  register: __domain_join_outcome

- name: Note the result, and the account for later tasks
  ansible.builtin.import_tasks: note.yml
  vars:
    __domain_role: domain_join  # noqa: var-naming[no-role-prefix]
    __domain_outcome: "{{ __domain_join_outcome }}"  # noqa: var-naming[no-role-prefix]
