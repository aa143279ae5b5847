---
- name: Plan the fleet
  hosts: "{{ query('drawbridge.proxmox._hosts', 'start') }}"
  gather_facts: false
  # One task plans the whole fleet, and its failure is every host's.
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  tasks:
    - name: Preflight
      drawbridge.proxmox._plan:
        playbook: "{{ __drawbridge_playbook }}"
      delegate_to: localhost
      run_once: true

    # Ansible's main process works this condition out, once for all hosts.
    - name: Lead later plays to the guests
      ansible.builtin.meta: end_play
      when: lookup('drawbridge.proxmox._hand_over', 'planned')
