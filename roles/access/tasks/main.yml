---
- name: Set up the role, the user, the token, the storage and the SSH account  # noqa: run-once[task]
  drawbridge.proxmox._access:
  delegate_to: localhost
  vars:
    ansible_become: false
  run_once: true
  register: access_result
