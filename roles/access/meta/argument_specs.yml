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
          - The file on the controller that gets the token's id and secret, with mode 0600, for a shell to source.
      access_user:
        type: str
        default: ansible@pve
        description:
          - The user. A new one has no password.
      access_token:
        type: str
        default: fleet
        description:
          - Name of the token.
      access_replace_token:
        type: bool
        default: false
        description:
          - Replace the token, which ends its old secret. Set it for one run.
      access_role:
        type: str
        default: Drawbridge
        description:
          - Name of the role, whose privileges are set to exactly those wanted.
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
          - What the token is for. V(vms) is always included. V(windows) lets it run any command in any guest with
            an agent. V(windows_iso), for building a Windows template, opens the VMs' consoles. V(ha) is Sys.Console
            on /, which also opens the nodes' login consoles.
          - V(all) is every use. Unless C(access_seed_storages) is set, that is then every storage for ISOs.
          - Without it, a token gets V(vms), V(images) and V(snapshots), and one that has V(windows) keeps that.
      access_extra_privileges:
        type: list
        default: []
        elements: str
        description:
          - Further privileges for the role.
      access_paths:
        type: list
        default:
          - /
        elements: str
        description:
          - Where the role applies. It is taken from the user and the token on every other path.
      access_seed_storages:
        type: list
        default: []
        elements: str
        description:
          - The storages of seed ISOs, and of the answers for Windows Setup. The token may delete any volume on
            them.
      access_storage:
        type: str
        default: local
        description:
          - The storage that is to allow snippets and cloud images. Empty for none.
      access_ssh_keys:
        type: list
        default: []
        elements: str
        description:
          - The public keys of the SSH account. Without any, no node is logged in to.
      access_ssh_user:
        type: str
        default: drawbridge
        description:
          - Name of the SSH account.
      access_ssh_uid:
        type: int
        description:
          - Its user and group id. A shared storage needs it.
