---
# docs/how-to/token.md. The cluster and the access_* variables come from the inventory's group `all`.
- name: Make the token
  hosts: "{{ query('drawbridge.proxmox._hosts', 'start', pattern='localhost') }}"
  gather_facts: false
  vars:
    __access_password: "{{ proxmox_api_password | default(lookup('ansible.builtin.env', 'PROXMOX_PASSWORD')) }}"
    __access_user: "{{ proxmox_api_user | default(lookup('ansible.builtin.env', 'PROXMOX_USER')) }}"
  tasks:
    - name: Log in as an administrator
      ansible.builtin.pause: {prompt: Password of root@pam, echo: false}
      register: __access_asked
      no_log: true
      when: not __access_password
      vars: {__drawbridge_quiet: true}

    # As options, the two outrank another user's token among the settings.
    - name: Set up the role, the user, the token and the storage
      drawbridge.proxmox._access:
        api_user: "{{ (__access_password and __access_user) or 'root@pam' }}"
        api_password: "{{ __access_password or __access_asked.user_input }}"
      register: access_result

    - name: Next step
      ansible.builtin.debug:
        msg: "Load the token {{ access_result.token }} with:  . {{ access_result.token_file | quote }}"
      when: access_result.token_file is file
