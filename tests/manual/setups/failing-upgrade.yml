---
# The lab's guests cannot run apt.
- name: Upgrade all packages
  ansible.builtin.fail:
    msg: The upgrade failed.
  when: inventory_hostname == 'web02'
