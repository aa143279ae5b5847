---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
argument_specs:
  main:
    short_description: Make a Windows Server an Active Directory domain controller
    description:
      - Creates a forest or adds a controller to a domain, with DNS. It restarts the host, waits until it serves
        the domain, and creates the OUs.
      - Sets the fact C(domain_controller_result), with C(name), C(domain) and C(steps).
      - A failure has C(code), C(cause) and C(fix).
    author: The drawbridge.proxmox maintainers
    examples: |
      - hosts: dc01
        gather_facts: false
        roles:
          - role: drawbridge.proxmox.domain_controller
            domain_controller_domain: corp.example.com
            domain_controller_safe_mode_password: "{{ vault_restore_password }}"
            domain_controller_ous: ["OU=Servers,DC=corp,DC=example,DC=com"]
    options:
      domain_controller_domain:
        type: str
        required: true
        description:
          - The DNS name of the domain, such as V(corp.example.com).
      domain_controller_safe_mode_password:
        type: str
        required: true
        description:
          - The password for Directory Services Restore Mode. It is set only at the promotion.
        no_log: true
      domain_controller_mode:
        type: str
        default: forest
        choices:
          - forest
          - replica
        description:
          - V(forest) creates a new forest with this domain. V(replica) adds a controller to a domain that exists
            or is being built.
      domain_controller_name:
        type: str
        description:
          - The computer name. It is set before the promotion, and only on a host in a workgroup.
          - The default is C(windows_bootstrap_name), or the inventory name up to its first dot.
      domain_controller_ous:
        type: list
        elements: str
        description:
          - The distinguished names of OUs to create. Missing parents are created too, and no OU is removed.
      domain_controller_netbios_name:
        type: str
        description:
          - The NetBIOS name of a new forest's domain. By default, Windows derives it from the first label of the
            DNS name.
      domain_controller_site:
        type: str
        description:
          - The Active Directory site of a replica. By default, Windows chooses it by subnet.
      domain_controller_user:
        type: str
        description:
          - For a replica, a member of Domain Admins. Later tasks connect as this account.
          - The default is C(domain_join_user), then E(PROXMOX_DOMAIN_USER).
      domain_controller_password:
        type: str
        description:
          - The password of C(domain_controller_user). The default is C(domain_join_password), then E(PROXMOX_DOMAIN_PASSWORD).
        no_log: true
      domain_controller_check_sid:
        type: bool
        default: true
        description:
          - Refuse to promote a host that has the same machine SID as another controller in the run.
      domain_controller_wait:
        type: int
        description:
          - Seconds that a replica waits for the domain.
          - The default is 30, or 1800 if another job or run may still be building a domain controller.
      domain_controller_reboot_timeout:
        type: int
        default: 1800
        description:
          - Seconds to wait for the host to come back from a restart, and again for it to serve the domain.
  validate:
    short_description: Check the variables of the main entry point
    description: Contacts no host, so it can run before the VM exists.
    options: {}
