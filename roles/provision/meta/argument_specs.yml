---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
argument_specs:
  main:
    short_description: Bring a host's VM to its declared state, and let later plays connect to it
    description:
      - The host's variable C(provision_vm) holds options of M(drawbridge.proxmox.vm). The name is the host's and
        the state is V(started), unless it says otherwise.
      - Layers, variables named C(provision_vm__<any>), add to C(provision_vm) in the order of their names. A layer
        alone declares a host too.
      - The role writes an ownership mark into the notes of a VM that it creates. It refuses an existing VM of the
        same name that has no mark.
      - It waits for the guest. Then it sets the host's address, connection, user and host key, unless the inventory
        does.
      - It sets the fact C(provision_machine), with C(name), C(vmid), C(uuid), C(node), C(status), C(addresses),
        C(pending), C(steps), C(new), C(destroyed_volumes), C(os), C(reachable) and C(bootstrap).
    author: The drawbridge.proxmox maintainers
    options:
      provision_owner:
        type: str
        description:
          - B(Required.) A name for this inventory, such as V(prod). It is written into each VM's notes as an ownership
            mark, and only VMs with that mark are changed or removed. Give each inventory that shares a cluster
            its own.
          - VMs that were made without one have the owner V(drawbridge).
      provision_adopt:
        type: bool
        default: false
        description:
          - Take over an existing VM of the host's name that has no ownership mark, or another owner's. Set it for
            one run.
      provision_renamed_from:
        type: str
        description:
          - The VM's former name. This owner's VM of that name is renamed, instead of a new VM being created.
      provision_spread:
        type: str
        description:
          - Any name, such as V(db). Hosts with the same one are placed on different nodes, and never restart together.
      provision_nodes:
        type: list
        elements: str
        description:
          - The nodes that the VM may run on. A VM on any other node is migrated. By default, all nodes are allowed.
      provision_wait:
        type: bool
        default: true
        description:
          - Wait for the guest's IP address and for cloud-init to finish, for up to the C(timeout) in C(provision_vm).
    examples: |
      - name: Make the web servers
        hosts: web
        gather_facts: false
        roles: [drawbridge.proxmox.provision]
        vars:
          provision_owner: prod
          provision_vm:
            clone: debian-13
            memory: 2G
            cloud_init: {user: ops, ssh_keys: ["{{ my_key }}"], user_data: {packages: [nginx]}}
  remove:
    short_description: Remove a host's VM, its disks and its user-data
    description:
      - Removes the VM that C(provision_vm) and its layers describe, if it has the owner's mark. Any other VM is
        kept.
    author: The drawbridge.proxmox maintainers
    options:
      provision_owner:
        type: str
        description:
          - B(Required.) A name for this inventory, such as V(prod). It is written into each VM's notes as an ownership
            mark, and only VMs with that mark are changed or removed. Give each inventory that shares a cluster
            its own.
          - VMs that were made without one have the owner V(drawbridge).
      provision_renamed_from:
        type: str
        description:
          - The VM's former name. This owner's VM of that name is renamed, instead of a new VM being created.
      provision_dry_run:
        type: bool
        default: false
        description:
          - Only list what would be removed, even with C(-e confirm=true).
