---
- name: Read the id of this boot
  ansible.builtin.slurp:
    src: /proc/sys/kernel/random/boot_id
  register: boot_id

# After a quick restart, Kubernetes still has the node as ready from its previous boot.
- name: Wait until Kubernetes has this boot as ready
  ansible.builtin.command:
    argv:
      - "{{ kubectl }}"
      - get
      - node/{{ inventory_hostname }}
      - --output=jsonpath={.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}
  delegate_to: "{{ kubectl_host }}"
  register: reported
  until: reported.stdout.split() == [boot_id.content | b64decode | trim, 'True']
  retries: 60
  delay: 5
  changed_when: false
