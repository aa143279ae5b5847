---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
argument_specs:
  main:
    short_description: Make a least-privilege token and SSH account for the collection
    description:
      - An administrator runs it once for a cluster. It makes a role for the cluster's version, a user and a token,
        and allows snippets and cloud images on a storage.
      - With O(access_ssh_keys), it logs in to each node as root, and makes an account that has SFTP only.
      - Sets C(access_result), with C(token), C(privileges) and C(steps). The secret is only in O(access_token_file).
    author: The drawbridge.proxmox maintainers
    examples: |
      - name: Make a token and an SSH account, as root@pam
        hosts: localhost
        gather_facts: false
        vars:
          access_token_file: ~/proxmox-token.env
          access_ssh_keys: ["{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"]
        roles: [drawbridge.proxmox.access]
    options:
      access_token_file:
        type: path
        default: ~/proxmox-token.env
        description:
          - The file on the controller to which the token's id and secret are written, with mode 0600. Source it
            in your shell.
      access_user:
        type: str
        default: ansible@pve
        description:
          - The Proxmox VE user that the token belongs to. If it is created, it gets no password.
      access_token:
        type: str
        default: fleet
        description:
          - The name of the token.
      access_replace_token:
        type: bool
        default: false
        description:
          - Give the token a new secret. The old one stops working. Set it for one run.
      access_role:
        type: str
        default: Drawbridge
        description:
          - The name of the Proxmox VE role. It gets exactly the privileges that you ask for, and loses any other.
            A role that other users have too is never changed.
      access_uses:
        type: list
        choices:
          - vms
          - windows
          - images
          - windows_iso
          - snapshots
          - pools
          - devices
          - ha
          - all
        elements: str
        description:
          - What the token may do, as groups of the privileges in docs/reference/privileges.md. V(vms) is always
            included.
          - V(windows) lets it run any command in any guest with an agent. V(windows_iso), for building a Windows
            template, opens the VMs' consoles. V(ha) grants C(Sys.Console) on C(/), which also opens the nodes'
            login consoles.
          - V(all) includes every group. It also makes every storage for ISOs one of C(access_seed_storages), unless
            you set that.
          - By default, a token gets V(vms), V(images) and V(snapshots), and one that has V(windows) keeps it.
      access_extra_privileges:
        type: list
        default: []
        elements: str
        description:
          - Additional privileges for the role, such as V(Sys.Modify).
      access_paths:
        type: list
        default:
          - /
        elements: str
        description:
          - The permission paths on which the role is granted, such as V(/pool/web). The user and the token lose
            it on every other path.
      access_seed_storages:
        type: list
        default: []
        elements: str
        description:
          - The storages for cloud-init ISOs (C(delivery=iso)) and for the answer files of Windows Setup. The token
            may delete B(any) volume on them.
      access_storage:
        type: str
        default: local
        description:
          - The storage on which snippets and cloud images are enabled. Leave it empty to change no storage.
      access_ssh_keys:
        type: list
        default: []
        elements: str
        description:
          - The public keys of the SSH account for snippets. If there are none, the account is not made and no node
            is logged in to.
      access_ssh_user:
        type: str
        default: drawbridge
        description:
          - The name of that SSH account.
      access_ssh_uid:
        type: int
        description:
          - The user and group id of that account. With shared storage it is required, and must be free on every
            node.
