---
requires_ansible: ">=2.19.0,<2.23"
action_groups:
  proxmox:
    - image
    - preflight
    - snapshot
    - snapshot_info
    - snippet
    - snippet_info
    - vm
    - vm_info
    - winrm_check
    - _access
    - _cloud_templates
    - _plan
    - _provision
    - _roll
