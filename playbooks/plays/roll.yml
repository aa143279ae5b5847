---
- name: Preview the roll
  hosts: "{{ query('drawbridge.proxmox._hosts', 'previewed') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: List the steps
      drawbridge.proxmox._roll: {stage: preview}
      delegate_to: localhost
      vars:
        ansible_become: false
        __drawbridge_quiet: true

- name: Roll
  hosts: "{{ query('drawbridge.proxmox._hosts', 'rolled') }}"
  serial: "{{ query('drawbridge.proxmox._hosts', 'batches') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  # A host that fails lets the others of its batch finish.
  any_errors_fatal: false
  vars:
    __drawbridge_up: true
  tasks:
    - name: Watch for hosts that go silent
      ansible.builtin.meta: flush_handlers
      when: lookup('drawbridge.proxmox._turn')
    - name: Take a turn
      block:
        - name: Go forwards
          block:
            - name: Begin
              drawbridge.proxmox._roll: {stage: begin}
              delegate_to: localhost
              vars: &on_the_controller
                ansible_become: false
              register: __roll_begun
            - name: Drain
              ansible.builtin.include_tasks: roll/before.yml
              when: __roll_begun.before is not none
            - name: "{{ __drawbridge_act }}"
              drawbridge.proxmox._roll: {stage: act}
              delegate_to: localhost
              vars: *on_the_controller
              register: __roll_acted
              changed_when: __roll_acted.made_changes | default(false)
            - name: Patch
              ansible.builtin.include_tasks: roll/patch.yml
              when: __roll_begun.patch_tasks is not none
            - name: Check
              ansible.builtin.include_tasks: roll/after.yml
              vars:
                __roll_guest: "{{ __roll_acted.guest }}"
              when: __roll_acted.guest is not none
            - name: Finish
              ansible.builtin.import_tasks: roll/finish.yml
          rescue:
            - name: Drop the handlers of what has failed
              ansible.builtin.meta: flush_handlers
              when: lookup('drawbridge.proxmox._turn', 'failed')
            - name: Go back
              drawbridge.proxmox._roll: {stage: undo}
              delegate_to: localhost
              vars: *on_the_controller
              register: __roll_undone
              changed_when: __roll_undone.made_changes | default(false)
            - name: Check the old system
              ansible.builtin.include_tasks: roll/after.yml
              vars:
                __roll_guest: "{{ __roll_undone.guest }}"
              when: __roll_undone.guest is not none
            - name: Finish with the old system
              ansible.builtin.import_tasks: roll/finish.yml
              when: __roll_undone.guest is not none
      rescue:
        - name: Give up
          ansible.builtin.meta: noop
    - name: Stop the roll
      drawbridge.proxmox._roll: {stage: stop}
      delegate_to: localhost
      vars: *on_the_controller
      any_errors_fatal: true
      when: __roll_undone is defined
