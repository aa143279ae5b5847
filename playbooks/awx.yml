---
# docs/reference/awx.md lists the variables. awx.awx takes its login from CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN.
- name: Load the credential types, inventories, job templates, workflow and schedule into AWX
  hosts: "{{ query('drawbridge.proxmox._hosts', 'localhost') }}"
  gather_facts: false
  vars:
    # Read as a file, so that Ansible leaves the injectors' Jinja alone.
    __awx: "{{ lookup('ansible.builtin.file', 'awx.yml') | from_yaml }}"
    __awx_name: "{{ awx_name | default('Fleet') }}"
    __awx_organization: "{{ awx_organization | default('Default') }}"
    __awx_inventories:
      declared: "{{ __awx_name }}"
      live: "{{ __awx_name }} live"
      # For import, which runs before there is a fleet.yml to sync.
      empty: "{{ __awx_name }} empty"
    __awx_workflow: "{{ __awx_name }} {{ __awx.workflow.name }}"
  tasks:
    - name: Ask for the project and the image
      ansible.builtin.assert:
        that: [awx_project_url is defined, awx_image is defined]
        fail_msg: Set awx_project_url to the git repository with your fleet, and awx_image to the execution environment.
        quiet: true

    # module_defaults is the way to hand a module a mapping of options without a warning about templated arguments.
    - name: Load the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
      module_defaults:
        awx.awx.credential_type: "{{ item }}"
      loop: "{{ __awx.credential_types }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Load the execution environment
      awx.awx.execution_environment:
        name: "{{ __awx_name }}"
        organization: "{{ __awx_organization }}"
        image: "{{ awx_image }}"
        # Or a node keeps an older image of the same tag.
        pull: always
        credential: "{{ awx_image_credential | default(omit) }}"

    - name: Load the project
      awx.awx.project:
        name: "{{ __awx_name }}"
        organization: "{{ __awx_organization }}"
        scm_type: git
        scm_url: "{{ awx_project_url }}"
        scm_branch: "{{ awx_project_branch | default(omit) }}"
        scm_update_on_launch: true
        # AWX refuses a job template whose playbook it has not seen yet.
        update_project: true
        credential: "{{ awx_project_credential | default(omit) }}"
        default_environment: "{{ __awx_name }}"

    - name: Load the inventories
      awx.awx.inventory:
        name: "{{ item }}"
        organization: "{{ __awx_organization }}"
      loop: "{{ __awx_inventories.values() | list }}"

    - name: Load the inventory sources
      awx.awx.inventory_source:
        name: "{{ __awx_inventories[item] }}"
        inventory: "{{ __awx_inventories[item] }}"
        organization: "{{ __awx_organization }}"
        source_project: "{{ __awx_name }}"
        execution_environment: "{{ __awx_name }}"
        credential: "{{ awx_inventory_credential | default(omit) if item == 'live' else omit }}"
      module_defaults:
        awx.awx.inventory_source: "{{ __awx.inventory_sources[item] }}"
      loop: "{{ __awx.inventory_sources | list }}"

    - name: Load the job templates
      awx.awx.job_template:
        name: "{{ __awx_name }} {{ item }}"
        organization: "{{ __awx_organization }}"
        project: "{{ __awx_name }}"
        inventory: "{{ __awx_inventories['empty' if item == 'import' else 'declared'] }}"
        execution_environment: "{{ __awx_name }}"
        credentials: "{{ awx_credentials | default(omit) }}"
        forks: "{{ awx_forks | default(10) }}"
        job_slice_count: "{{ (awx_slices if item == 'up' else __awx.job_templates[item].job_slice_count) | default(omit) }}"
      module_defaults:
        awx.awx.job_template: "{{ __awx.job_templates[item] }}"
      loop: "{{ __awx.job_templates | list }}"

    - name: Load the workflow
      awx.awx.workflow_job_template:
        name: "{{ __awx_workflow }}"
        organization: "{{ __awx_organization }}"
      module_defaults:
        awx.awx.workflow_job_template: "{{ __awx.workflow.options }}"

    - name: Load the workflow's nodes
      awx.awx.workflow_job_template_node:
        workflow: "{{ __awx_workflow }}"
        organization: "{{ __awx_organization }}"
        lookup_organization: "{{ __awx_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ __awx_name ~ ' ' ~ item.job_template if 'job_template' in item else omit }}"
        approval_node: "{{ dict(item.approval, name=__awx_name ~ ' approval') if 'approval' in item else omit }}"
      loop: "{{ __awx.workflow.nodes }}"
      loop_control:
        label: "{{ item.identifier }}"

    # Apart, since a link needs both of its nodes.
    - name: Link the workflow's nodes
      awx.awx.workflow_job_template_node:
        workflow: "{{ __awx_workflow }}"
        organization: "{{ __awx_organization }}"
        identifier: "{{ item.identifier }}"
        success_nodes: "{{ item.success_nodes }}"
      loop: "{{ __awx.workflow.nodes | selectattr('success_nodes', 'defined') }}"
      loop_control:
        label: "{{ item.identifier }}"

    - name: Load the nightly drift check
      awx.awx.schedule:
        name: "{{ __awx_name }} drift"
        organization: "{{ __awx_organization }}"
        unified_job_template: "{{ __awx_name }} drift"
        rrule: "{{ awx_drift_rrule | default(__awx.schedules.drift.rrule) }}"
      module_defaults:
        awx.awx.schedule: "{{ __awx.schedules.drift }}"
