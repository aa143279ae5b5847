---
- name: Find the way into Windows
  ansible.builtin.import_tasks: reach_windows.yml
  when: lookup('drawbridge.proxmox._stage', 'bootstrap')
- name: Run roll_before
  ansible.builtin.include_tasks: "{{ __roll_begun.before }}"
- name: Run its handlers
  ansible.builtin.meta: flush_handlers
