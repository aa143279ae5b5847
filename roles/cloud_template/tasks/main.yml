---
- name: Build the templates
  drawbridge.proxmox._cloud_templates:
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __cloud_template_built

- name: Note the templates
  ansible.builtin.set_fact:
    cloud_template_results: "{{ __cloud_template_built.templates }}"
