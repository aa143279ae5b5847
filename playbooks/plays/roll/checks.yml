---
- name: Find the way into Windows
  ansible.builtin.import_tasks: reach_windows.yml
  when: not __roll_guest.sets_up and lookup('drawbridge.proxmox._stage', 'bootstrap')
- name: Connect anew
  ansible.builtin.include_tasks: reconnect.yml
  when: __roll_guest.machine.os == 'linux'
# A patch can break new logins and leave its own alive.
- name: Log in
  ansible.builtin.import_tasks: log_in.yml
  when: __roll_guest.logs_in
- name: Run roll_after
  ansible.builtin.include_tasks: "{{ __roll_guest.after }}"
  when: __roll_guest.after is not none
- name: Run its handlers
  ansible.builtin.meta: flush_handlers
