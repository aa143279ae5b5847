---
# A connection that was kept open has not noticed if the plug was pulled.
- name: Forget the old connection
  ansible.builtin.meta: reset_connection
