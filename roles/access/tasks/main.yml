---
- name: Set up the role, the user, the token, the storage and the SSH account  # noqa: run-once[task]
  drawbridge.proxmox._access:
    user: "{{ access_user }}"
    token: "{{ access_token }}"
    token_file: "{{ access_token_file }}"
    replace_token: "{{ access_replace_token }}"
    role: "{{ access_role }}"
    uses: "{{ access_uses | default(omit) }}"
    extra_privileges: "{{ access_extra_privileges }}"
    paths: "{{ access_paths }}"
    seed_storages: "{{ access_seed_storages }}"
    storage: "{{ access_storage }}"
    account: "{{ access_ssh_user }}"
    account_keys: "{{ access_ssh_keys }}"
    account_uid: "{{ access_ssh_uid | default(omit) }}"
  delegate_to: localhost
  vars:
    ansible_become: false
  run_once: true
  register: access_result
