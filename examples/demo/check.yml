---
# Runs for each web server when it is back from a restart. The next one goes down only if this passes.
- name: Check that the machine lets us in
  ansible.builtin.raw: uname -n
  changed_when: false
