---
- name: Find the way into Windows
  ansible.builtin.import_tasks: reach_windows.yml
  when: not __roll_guest.sets_up and lookup('drawbridge.proxmox._stage', 'bootstrap')
- name: Connect anew
  ansible.builtin.include_tasks: reconnect.yml
  when: __roll_guest.machine.os == 'linux'
- name: Run roll_after
  ansible.builtin.include_tasks: "{{ __roll_guest.after }}"
- name: Run its handlers
  ansible.builtin.meta: flush_handlers
