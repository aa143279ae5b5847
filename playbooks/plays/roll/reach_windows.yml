---
- name: Find the way into Windows
  drawbridge.proxmox._windows_bootstrap:
  check_mode: true
  diff: false
  vars:
    __drawbridge_planning: true
    __drawbridge_quiet: true
  changed_when: false
