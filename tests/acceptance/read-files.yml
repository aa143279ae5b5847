---
- name: Read the file on the boot disk
  ansible.builtin.raw: cat acceptance 2>/dev/null || echo gone
  changed_when: false

- name: Read the file on the data disk
  ansible.builtin.raw: >-
    place=$(mktemp -d) && mount {{ acceptance_disk }} "$place" && cat "$place/acceptance" && umount "$place"
  vars:
    ansible_connection: drawbridge.proxmox.agent
  changed_when: false
  when: data_written.rc == 0
