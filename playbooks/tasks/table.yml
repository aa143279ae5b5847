---
- name: Machines
  ansible.builtin.debug:
    msg: >-
      {{ lookup('drawbridge.proxmox._own',
                'hostvars | drawbridge.proxmox._machines(hosts=ansible_play_hosts_all, alive=ansible_play_hosts)')
         | drawbridge.proxmox._fleet_table }}
  run_once: true
