---
# For both domain roles. The account has to outrank the inventory's, which only a fact does.
- name: Note the result, and the account for later tasks  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    "{{ __domain_role }}_result": "{{ __domain_outcome.summary }}"
    ansible_user: "{{ __domain_outcome.login.user | default(omit) }}"
    ansible_password: >-
      {{ lookup('drawbridge.proxmox._own', 'lookup(__domain_outcome.login.lookup, __domain_outcome.login.source)')
         if 'login' in __domain_outcome else omit }}
  no_log: "{{ 'login' in __domain_outcome }}"
