---
- name: Move the pods to other nodes
  ansible.builtin.command: >-
    {{ kubectl }} drain {{ inventory_hostname }} --ignore-daemonsets --delete-emptydir-data --timeout=10m
  delegate_to: "{{ kubectl_host }}"
  changed_when: true
