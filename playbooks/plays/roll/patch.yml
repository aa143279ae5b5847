---
- name: Note the machine
  ansible.builtin.set_fact:
    provision_machine: "{{ __roll_acted.guest.machine }}"
- name: Find the way into Windows
  ansible.builtin.import_tasks: reach_windows.yml
  when: lookup('drawbridge.proxmox._stage', 'bootstrap')
# A guest that only rejects the login is not to lose its power for it.
- name: Log in
  ansible.builtin.import_tasks: log_in.yml
  when: __roll_acted.guest.logs_in
- name: Take a snapshot
  drawbridge.proxmox._roll: {stage: snapshot}
  delegate_to: localhost
  vars: &on_the_controller
    ansible_become: false
- name: Run patch_tasks
  ansible.builtin.include_tasks: "{{ __roll_begun.patch_tasks }}"
- name: Run its handlers
  ansible.builtin.meta: flush_handlers
- name: See that the guest is there
  drawbridge.proxmox._roll: {stage: patched}
  delegate_to: localhost
  vars: *on_the_controller
  register: __roll_acted
  changed_when: false
