---
- name: Wait until the node is ready
  ansible.builtin.import_tasks: ready.yml

- name: Wait until this server's own API and etcd are healthy
  ansible.builtin.command: "{{ kubectl }} get --raw=/readyz"
  register: health
  until: health is succeeded
  retries: 60
  delay: 5
  changed_when: false
  when: k3s_role == 'server'

- name: Let pods come back
  ansible.builtin.command: "{{ kubectl }} uncordon {{ inventory_hostname }}"
  delegate_to: "{{ kubectl_host }}"
  changed_when: true
