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

- name: Note the result, and the account for later tasks  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    domain_join_result: "{{ __domain_join_outcome.summary }}"
    ansible_user: "{{ __domain_join_login.user | default(omit) }}"
    ansible_password: >-
      {{ lookup('drawbridge.proxmox._own', 'lookup(__domain_join_login.lookup, __domain_join_login.source)')
         if __domain_join_login else omit }}
  vars:
    __domain_join_login: "{{ __domain_join_outcome.login | default({}) }}"
  no_log: "{{ 'login' in __domain_join_outcome }}"
