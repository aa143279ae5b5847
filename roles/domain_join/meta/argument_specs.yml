---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
argument_specs:
  main:
    short_description: Join a Windows host to an Active Directory domain, or take it out
    description:
      - Checks the name, DNS, a domain controller and the SID. Then it renames and joins the host with one restart,
        verifies the trust, and repairs a broken one.
      - It reuses an existing, enabled computer account only if that was pre-staged, or is proven to be the host's
        own.
      - To avoid a lockout, a rejected password is tried only once in a run, however many hosts there are.
      - Sets the fact C(domain_join_result), with C(name), C(domain) and C(steps).
      - A failure has C(code), C(cause) and C(fix).
    author: The drawbridge.proxmox maintainers
    examples: |
      - hosts: windows
        gather_facts: false
        roles:
          - role: drawbridge.proxmox.domain_join
            domain_join_domain: corp.example.com
            domain_join_user: CORP\joiner
            domain_join_password: "{{ vault_join_password }}"
            domain_join_ou: OU=Servers,DC=corp,DC=example,DC=com
    options:
      domain_join_domain:
        type: str
        required: true
        description:
          - The DNS name of the domain, such as V(corp.example.com).
      domain_join_user:
        type: str
        description:
          - An account that may add computers to the domain, as V(DOMAIN\\user), V(user@domain) or only V(user).
          - The default is the environment variable E(PROXMOX_DOMAIN_USER).
      domain_join_password:
        type: str
        description:
          - The password of C(domain_join_user). The default is the environment variable E(PROXMOX_DOMAIN_PASSWORD).
        no_log: true
      domain_join_state:
        type: str
        default: present
        choices:
          - present
          - absent
        description:
          - With V(absent) the host leaves the domain, and Windows disables its computer account.
      domain_join_name:
        type: str
        description:
          - The computer name, of at most 15 letters, digits and hyphens.
          - The default is C(windows_bootstrap_name), or the inventory name up to its first dot.
          - A host that is a member already is renamed only if this or C(windows_bootstrap_name) is set.
      domain_join_ou:
        type: str
        description:
          - The distinguished name of the OU for the computer account. When the host joins, its account is created
            there, or moved there if it exists. The default is the domain's own.
      domain_join_move:
        type: bool
        default: false
        description:
          - Move the account of a host that has already joined to C(domain_join_ou). Otherwise the role and the
            plan only report that it is in another OU.
      domain_join_server:
        type: str
        description:
          - The only domain controller to use, by DNS name or IP address. By default, any that DNS lists is used.
      domain_join_local_groups:
        type: dict
        description:
          - Domain groups and users to add to local groups. It maps a local group's name or SID to a list of them,
            each as V(DOMAIN\\name). No member is removed.
      domain_join_login_user:
        type: str
        description:
          - A domain account that later tasks connect as. It must be an administrator of the host.
          - The role uses it too if the host no longer accepts the local account.
      domain_join_login_password:
        type: str
        description:
          - The password of C(domain_join_login_user).
        no_log: true
      domain_join_local_user:
        type: str
        description:
          - If C(ansible_user) is a domain account, the local administrator to use before the join, for a repair
            and to leave the domain.
          - The default is the built-in administrator as C(windows_bootstrap) found it, or else V(Administrator).
      domain_join_local_password:
        type: str
        description:
          - The password of C(domain_join_local_user). The default is C(windows_bootstrap_admin_password).
        no_log: true
      domain_join_workgroup:
        type: str
        default: WORKGROUP
        description:
          - The workgroup that a host joins when it leaves the domain.
      domain_join_repair:
        type: bool
        default: true
        description:
          - Repair a broken trust relationship with the domain, by resetting the computer account's password.
          - If the account is missing or disabled, the host leaves and joins again, with two restarts.
      domain_join_check_sid:
        type: bool
        default: true
        description:
          - Refuse to join a host that has the same machine SID as another host in the run, as clones made without
            sysprep do.
      domain_join_wait:
        type: int
        description:
          - Seconds to wait for DNS, a controller and the OU.
          - The default is 30, or 1800 if another job or run may still be building a domain controller.
      domain_join_reboot_timeout:
        type: int
        default: 600
        description:
          - Seconds to wait for the host to come back from its restart.
      domain_join_trust_timeout:
        type: int
        default: 120
        description:
          - Seconds after a boot to wait for a domain controller to accept the computer.
      domain_join_remove_account:
        type: bool
        default: true
        description:
          - Whether C(down) and C(prune) delete the computer account with the VM. They do so only if the account
            is proven to be that VM's.
  validate:
    short_description: Check the variables of the main entry point
    description: Contacts no host, so it can run before the VM exists.
    options: {}
