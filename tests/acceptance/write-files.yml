---
- name: Write a file on the boot disk
  ansible.builtin.raw: echo {{ acceptance_word }} >acceptance && sync
  changed_when: true

# The agent runs as root, which the login need not be allowed to. A disk that holds anything is never formatted.
- name: Write a file on the data disk
  ansible.builtin.raw: >-
    disk=$(echo {{ acceptance_disk }}) && test -b "$disk" && test -w "$disk" &&
    { blkid -p "$disk"; test $? = 2; } && mke2fs -q -t ext4 "$disk" &&
    place=$(mktemp -d) && mount "$disk" "$place" && echo {{ acceptance_word }} >"$place/acceptance" && umount "$place"
  vars:
    ansible_connection: drawbridge.proxmox.agent
  register: data_written
  changed_when: data_written.rc == 0
  failed_when: false
