---
# The tasks of the three Windows roles, in check mode. A host's failure becomes a problem of the plan.
- name: Plan the steps inside Windows
  hosts: "{{ query('drawbridge.proxmox._hosts', 'plan_windows') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    __drawbridge_up: true
    __drawbridge_planning: true
  tasks:
    - name: Plan
      check_mode: true
      diff: false
      ignore_errors: true  # noqa: ignore-errors
      ignore_unreachable: true
      vars: {__drawbridge_quiet: true}
      block:
        - name: Plan the set-up
          drawbridge.proxmox._windows_bootstrap:
          when: lookup('drawbridge.proxmox._stage', 'bootstrap')
          register: __windows_bootstrap_task
          changed_when: false
          failed_when: false

        - name: Note the guest
          ansible.builtin.import_role: {name: drawbridge.proxmox.windows_bootstrap, tasks_from: note, rolespec_validate: false}

        - name: Read the controllers
          drawbridge.proxmox._domain_controller: {stage: survey}
          when: lookup('drawbridge.proxmox._stage', 'forest', 'replica')
          register: __domain_controller_survey
          failed_when: false

        - name: Plan the forests
          drawbridge.proxmox._domain_controller: {stage: apply, survey: "{{ __domain_controller_survey }}"}
          when: lookup('drawbridge.proxmox._stage', 'forest')
          register: __domain_controller_outcome
          changed_when: false
          failed_when: false

        # After the forests, whose plans tell whether their domain is on its way.
        - name: Plan the further controllers
          drawbridge.proxmox._domain_controller: {stage: apply, survey: "{{ __domain_controller_survey }}"}
          when: lookup('drawbridge.proxmox._stage', 'replica')
          register: __domain_replica_outcome
          changed_when: false
          failed_when: false

        - name: Read the members
          drawbridge.proxmox._domain_join: {stage: survey}
          when: lookup('drawbridge.proxmox._stage', 'member')
          register: __domain_join_survey
          failed_when: false

        - name: Plan the members
          drawbridge.proxmox._domain_join: {stage: apply, survey: "{{ __domain_join_survey }}"}
          when: lookup('drawbridge.proxmox._stage', 'member')
          register: __domain_join_outcome
          changed_when: false
          failed_when: false

    - name: Check the digest
      drawbridge.proxmox._conclude: {stage: digest}
      delegate_to: localhost
      run_once: true
      vars: {__drawbridge_quiet: true}
