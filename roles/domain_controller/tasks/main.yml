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

- name: Note the result, and the account for later tasks  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    domain_controller_result: "{{ __domain_controller_outcome.summary }}"
    ansible_user: "{{ __domain_controller_login.user | default(omit) }}"
    ansible_password: >-
      {{ lookup('drawbridge.proxmox._own', 'lookup(__domain_controller_login.lookup, __domain_controller_login.source)')
         if __domain_controller_login else omit }}
  vars:
    __domain_controller_login: "{{ __domain_controller_outcome.login | default({}) }}"
  no_log: "{{ 'login' in __domain_controller_outcome }}"
