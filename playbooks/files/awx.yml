---
# Options of the awx.awx modules, which the playbook drawbridge.proxmox.awx loads. The Jinja is AWX's to render.
credential_types:
  - name: Proxmox VE API
    description: An API token for drawbridge.proxmox
    kind: cloud
    inputs:
      required: [host, token_id, token_secret]
      fields:
        - &host
          id: host
          type: string
          label: API host
          help_text: Any node of the cluster, as pve1.example.com or https://pve1.example.com:8006, or several with commas.
        - &token_id
          id: token_id
          type: string
          label: Token ID
          help_text: As user@realm!name.
        - &token_secret
          id: token_secret
          type: string
          label: Token secret
          secret: true
        - &ca
          id: ca
          type: string
          label: CA certificate
          multiline: true
          help_text: The text of /etc/pve/pve-root-ca.pem. Not needed with a fingerprint or a public CA.
        - &fingerprint
          id: fingerprint
          type: string
          label: Certificate fingerprint
          help_text: The SHA-256 fingerprint that pvenode cert info shows, or one for each host, with commas.
    injectors:
      file: &api_files
        template.ca: "{{ ca }}"
      env: &api_env
        PROXMOX_HOST: "{{ host }}"
        PROXMOX_TOKEN_ID: "{{ token_id }}"
        PROXMOX_TOKEN_SECRET: "{{ token_secret }}"
        PROXMOX_CA_PATH: "{{ tower.filename.ca if ca is defined else '' }}"
        PROXMOX_API_FINGERPRINT: "{{ fingerprint }}"

  - name: Proxmox VE bastion
    description: SSH to the bastions and the nodes for drawbridge.proxmox
    kind: cloud
    inputs:
      required: [private_key, known_hosts]
      fields:
        - &bastion
          id: bastion
          type: string
          label: Bastion
          help_text: As ops@bastion.example.com:2222, with commas between hops and | between alternatives, or empty.
        - &private_key
          id: private_key
          type: string
          label: Private key
          format: ssh_private_key
          multiline: true
          secret: true
          help_text: Offered to the bastions, the nodes and the guests.
        - &passphrase
          id: passphrase
          type: string
          label: Passphrase of the key
          secret: true
        - &known_hosts
          id: known_hosts
          type: string
          label: Known hosts
          multiline: true
          help_text: The known_hosts lines of the bastions and the nodes.
        - &node_user
          id: node_user
          type: string
          label: User on the nodes
          help_text: The account that writes snippets. Without it, root.
    injectors:
      # ssh_config names the file before it. AWX's database orders keys by length, so its name must stay the longer.
      file: &ssh_files
        template.key: "{{ private_key }}"
        template.known: "{{ known_hosts }}\n\n"
        template.ssh_config: "UserKnownHostsFile \"{{ tower.filename.known }}\"\n\n"
      env: &ssh_env
        PROXMOX_BASTION: "{{ bastion }}"
        PROXMOX_SSH_CONFIG: "{{ tower.filename.ssh_config }}"
        PROXMOX_SSH_PRIVATE_KEY_FILE: "{{ tower.filename.key }}"
        PROXMOX_SSH_PASSPHRASE: "{{ passphrase }}"
        PROXMOX_SSH_USER: "{{ node_user }}"

  - name: Proxmox VE API behind a bastion
    description: The API and the bastion in one, for an inventory source, which takes only one credential
    kind: cloud
    inputs:
      required: [host, token_id, token_secret, private_key, known_hosts]
      fields:
        - *host
        - *token_id
        - *token_secret
        - *ca
        - *fingerprint
        - *bastion
        - *private_key
        - *passphrase
        - *known_hosts
        - *node_user
    injectors:
      file:
        <<: [*api_files, *ssh_files]
      env:
        <<: [*api_env, *ssh_env]

  - name: Active Directory account
    description: The account with which drawbridge.proxmox joins computers and removes them
    kind: cloud
    inputs:
      required: [user, password]
      fields:
        - id: user
          type: string
          label: User
          help_text: As CORP\joiner or joiner@corp.example.com.
        - id: password
          type: string
          label: Password
          secret: true
    injectors:
      env:
        PROXMOX_DOMAIN_USER: "{{ user }}"
        PROXMOX_DOMAIN_PASSWORD: "{{ password }}"

  - name: Windows administrator
    description: The password that drawbridge.proxmox gives the local administrator of its Windows guests, and logs in with
    kind: cloud
    inputs:
      required: [password]
      fields:
        - id: password
          type: string
          label: Password
          secret: true
    injectors:
      extra_vars:
        windows_bootstrap_admin_password: "{{ password }}"

inventory_sources:
  declared:
    description: The machines that should exist
    source: scm
    source_path: fleet.yml
    overwrite: true
    overwrite_vars: true
    update_on_launch: true
  live:
    description: The VMs that the cluster has
    source: scm
    source_path: proxmox.yml
    overwrite: true
    overwrite_vars: true
    update_on_launch: true

job_templates:
  plan:
    description: Show what up would change
    playbook: plan.yml
    job_type: run
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec: &adoption
      name: Machines
      description: ""
      spec:
        - variable: provision_adopt
          question_name: Take over VMs that exist?
          question_description: With false, a VM that has a declared name but not this fleet's mark is an error.
          # AWX refuses a launch that leaves a required question out, whatever its default.
          <<: &no_or_yes {type: multiplechoice, choices: ["false", "true"], default: "false", required: false}
  up:
    description: Bring the declared machines up. With a limit, or if VMs are to restart, launch it with 1 job slice
    playbook: up.yml
    job_type: run
    diff_mode: true
    ask_limit_on_launch: true
    ask_job_slice_count_on_launch: true
    survey_enabled: true
    survey_spec: *adoption
  down:
    description: Remove the declared machines
    playbook: down.yml
    job_type: run
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec:
      name: Confirmation
      description: ""
      spec:
        - &confirm
          <<: *no_or_yes
          variable: confirm
          question_name: Destroy these VMs and their disks?
          question_description: With false, the job only lists what would go.
  apply:
    <<: &unsliced {job_type: run, job_slice_count: 1, ask_job_slice_count_on_launch: false}
    description: Run up as the workflow's plan showed it. It refuses to run without one
    playbook: up.yml
    diff_mode: true
    ask_limit_on_launch: true
    # Only a job template's own variables may hold Jinja. An empty digest is refused.
    extra_vars: {plan_digest: "{{ drawbridge_plan.digest | default('') }}"}
  drift:
    <<: *unsliced
    description: Fail if the machines are not as declared
    playbook: plan.yml
    extra_vars: {plan_fail_on_drift: true}
  restart:
    <<: *unsliced
    description: Restart the VMs that wait for it, in batches. The job type Check only lists them
    playbook: restart.yml
    ask_job_type_on_launch: true
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec:
      name: Restart
      description: ""
      # No defaults: one would outrank the inventory.
      spec:
        - &batch
          <<: &optional {type: text, required: false}
          variable: roll_batch
          question_name: How many VMs may be down at once? A number or a percentage
  rebuild:
    <<: *unsliced
    description: Give the VMs that are due a new boot disk, in batches
    playbook: rebuild.yml
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec:
      name: Rebuild
      description: ""
      spec:
        - <<: *no_or_yes
          variable: confirm
          question_name: Destroy these VMs' boot disks?
          question_description: With false, the job only lists what would go.
        - {<<: *optional, variable: rebuild_hosts, question_name: "Hosts to rebuild although not due, with commas"}
        - *batch
  patch:
    <<: *unsliced
    description: Run patch_tasks in batches, and roll back a VM that fails. The job type Check only lists them
    playbook: patch.yml
    ask_job_type_on_launch: true
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec:
      name: Patch
      description: ""
      # patch_tasks is the inventory's: whoever may launch the job is not to choose what it runs.
      spec:
        - *batch
  prune:
    <<: *unsliced
    description: Remove the VMs that have left the inventory
    playbook: prune.yml
    ask_limit_on_launch: false
    survey_enabled: true
    survey_spec:
      name: Prune
      description: ""
      spec:
        - {variable: plan_digest, question_name: The digest of a plan without a limit, type: text, required: true}
        - *confirm
        - {variable: prune_limit, question_name: The most VMs to remove, type: integer, min: 0, required: false}
  import:
    <<: *unsliced
    description: Print an inventory of the VMs that the cluster has
    playbook: import.yml
    ask_limit_on_launch: false
    survey_enabled: true
    survey_spec:
      name: Import
      description: ""
      spec:
        - {<<: *optional, variable: provision_owner, question_name: The new inventory's owner}
        - {<<: *optional, variable: import_pool, question_name: Only VMs in one of these pools}
        - {<<: *optional, variable: import_node, question_name: Only VMs on one of these nodes}
        - {<<: *optional, variable: import_name, question_name: Only VMs with one of these names or patterns}
        - {<<: *optional, variable: import_tag, question_name: Only VMs with all of these tags}

# Named like no job template, or its jobs would pass for slices. Its answers and its limit reach each of its jobs.
workflow:
  name: deploy
  options: {description: "Plan, approve, and run that plan", ask_limit_on_launch: true, survey_enabled: true, survey_spec: *adoption}
  nodes:
    - {identifier: plan, job_template: plan, success_nodes: [approve]}
    - {identifier: approve, approval: {description: Read the plan job's output first, timeout: 86400}, success_nodes: [apply]}
    - {identifier: apply, job_template: apply}

schedules:
  drift: {description: Look for drift, rrule: "DTSTART:20250101T030000Z RRULE:FREQ=DAILY;INTERVAL=1"}
