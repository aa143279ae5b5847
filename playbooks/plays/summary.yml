---
- name: Sum up
  hosts: all
  gather_facts: false
  tasks:
    - name: Publish the machines as job artifacts  # noqa: run-once[task]
      ansible.builtin.set_stats:
        data: "{{ dict.fromkeys(__names, __machines) }}"
      vars:
        __machines: >-
          {{ lookup('drawbridge.proxmox._own',
                    'hostvars | drawbridge.proxmox._machines(hosts=ansible_play_hosts_all, alive=ansible_play_hosts)') }}
        # In a workflow, the artifacts of one slice replace another's of the same name.
        __names: "{{ ['drawbridge_machines'] + (['drawbridge_machines_' ~ __job] if __job is not none else []) }}"
        __job: "{{ lookup('drawbridge.proxmox._own', 'awx_job_id | default(none)') }}"
      run_once: true

    - name: List the machines
      ansible.builtin.import_tasks: ../tasks/table.yml
