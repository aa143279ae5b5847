---
argument_specs:
  main:
    short_description: Join a Windows host to an Active Directory domain, or take it out
    description:
      - Checks the name, DNS, a domain controller and the SID. Then it renames and joins the host with one restart,
        verifies the trust, and repairs a broken one.
      - It takes over an enabled computer account only if that is pre-staged, or is proven to be the host's own.
      - A rejected password is tried once in a run, however many hosts there are.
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
        description: DNS name of the domain.
        type: str
        required: true
      domain_join_user:
        description:
          - An account that may add computers, as V(DOMAIN\\user), V(user@domain) or a bare name in that domain.
          - The default is E(PROXMOX_DOMAIN_USER).
        type: str
      domain_join_password:
        description: Its password. The default is E(PROXMOX_DOMAIN_PASSWORD).
        type: str
        no_log: true
      domain_join_state:
        description: With V(absent) the host leaves the domain, and Windows disables its computer account.
        type: str
        choices: [present, absent]
        default: present
      domain_join_name:
        description:
          - Name of the computer, of at most 15 letters, digits and hyphens.
          - The default is C(windows_bootstrap_name), or the inventory name up to its first dot.
          - A host that is a member already is renamed only if this or C(windows_bootstrap_name) is set.
        type: str
      domain_join_ou:
        description: Distinguished name of the OU for the computer account. A host that has joined is not moved.
        type: str
      domain_join_server:
        description: The one domain controller to use, by DNS name or address. The default is any that DNS names.
        type: str
      domain_join_local_groups:
        description:
          - Maps a local group's name or SID to a list of domain groups and users, each as V(DOMAIN\\name).
          - They are added. No member is removed.
        type: dict
      domain_join_login_user:
        description:
          - A domain account that later tasks connect as. It must be an administrator of the host.
          - The role uses it too when the host no longer lets the local account in.
        type: str
      domain_join_login_password:
        description: Its password.
        type: str
        no_log: true
      domain_join_local_user:
        description:
          - Where C(ansible_user) is a domain account, the local administrator to use before the join, for a repair and
            to leave.
          - The default is the built-in administrator as C(windows_bootstrap) found it, or else V(Administrator).
        type: str
      domain_join_local_password:
        description: Its password. The default is C(windows_bootstrap_admin_password).
        type: str
        no_log: true
      domain_join_workgroup:
        description: The workgroup of a host that leaves.
        type: str
        default: WORKGROUP
      domain_join_repair:
        description:
          - Reset the password of a computer account that has lost its trust.
          - If the account is gone or disabled, leave and join again, with two restarts.
        type: bool
        default: true
      domain_join_check_sid:
        description: Refuse to join a host that shares its SID with another of the run.
        type: bool
        default: true
      domain_join_wait:
        description:
          - Seconds to wait for DNS, a controller and the OU.
          - The default is 1800 under AWX, or when the inventory has a controller outside the run, and otherwise 30.
        type: int
      domain_join_reboot_timeout:
        description: Seconds to wait for the host to come back from its restart.
        type: int
        default: 600
      domain_join_trust_timeout:
        description: Seconds after a boot to wait for a domain controller to accept the computer.
        type: int
        default: 120
      domain_join_remove_account:
        description: Whether the playbook C(down) deletes the computer account, where that is proven to be the VM's own.
        type: bool
        default: true
  validate:
    short_description: Check the variables of the main entry point
    description: Contacts no host, so it can run before the VM exists.
    options: {}
