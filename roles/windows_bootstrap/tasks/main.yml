---
- name: Set up Windows
  drawbridge.proxmox._windows_bootstrap:
  register: __windows_bootstrap_task
  # Before ansible-core 2.21, a task that hands variables over would count as changed.
  changed_when: __windows_bootstrap_task.steps | default([]) | length > 0

- name: Note the guest
  ansible.builtin.import_tasks: note.yml
