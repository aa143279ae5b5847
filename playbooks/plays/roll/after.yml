---
- name: Note the machine
  ansible.builtin.set_fact:
    provision_machine: "{{ __roll_guest.machine }}"
- name: Set up Windows and its membership
  ansible.builtin.include_role: {name: "drawbridge.proxmox.{{ __roll_role.key }}", rolespec_validate: false}
  vars:
    __drawbridge_restored: "{{ __roll_guest.restored }}"
  loop: "{{ {'windows_bootstrap': 'bootstrap', 'domain_join': 'member'} | dict2items }}"
  loop_control: {loop_var: __roll_role, label: "{{ __roll_role.key }}"}
  when: __roll_guest.sets_up and lookup('drawbridge.proxmox._stage', __roll_role.value)
- name: Check the guest
  ansible.builtin.include_tasks: checks.yml
  when: __roll_guest.after is not none or __roll_guest.logs_in
