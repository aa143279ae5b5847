---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
argument_specs:
  main:
    short_description: Take a Windows VM from its first boot to WinRM over HTTPS
    description:
      - Waits for Windows Setup and Cloudbase-Init. Then sets the administrator's password, addresses, DNS, an HTTPS
        listener with its firewall rule, and the name. Basic and unencrypted traffic are turned off.
      - Addresses come from C(nics) of the host's variable C(provision_vm) with its layers, and DNS from C(dns_servers)
        and C(search_domains) of its C(cloud_init). What is not declared is left alone.
      - Extends the system volume when its disk has grown, and sets up the disks of C(windows_bootstrap_disks).
      - Pins the listener's certificate, so that WinRM trusts no other, and sets the connection variables unless
        the inventory does.
      - Sets the fact C(windows_bootstrap_result), with C(name), C(addresses), C(user), C(certificate) and C(steps).
    author: The drawbridge.proxmox maintainers
    examples: |
      - name: Make the application servers, and set Windows up
        hosts: app
        gather_facts: false
        roles: [drawbridge.proxmox.provision, drawbridge.proxmox.windows_bootstrap]
        vars:
          provision_owner: prod
          provision_vm:
            clone: windows-2025
            nics: [{slot: net0, bridge: vmbr0, ip: "{{ address }}/24", gateway: 192.0.2.1}]
            cloud_init: {dns_servers: [192.0.2.10]}
          windows_bootstrap_admin_password: "{{ vault_admin_password }}"
    options:
      windows_bootstrap_admin_password:
        type: raw
        description:
          - The password of the built-in administrator, of up to 127 printable characters. The account is enabled
            too.
          - The default is C(cloud_init.password) in C(provision_vm). If neither is set, the account is left alone.
        no_log: true
      windows_bootstrap_update_password:
        type: str
        default: always
        choices:
          - always
          - on_create
        description:
          - V(always) sets the password again if something has changed it.
          - V(on_create) sets it only once, for hosts on which LAPS takes over. Give those hosts a domain account
            to log in with.
      windows_bootstrap_method:
        type: str
        default: auto
        choices:
          - auto
          - agent
          - winrm
          - none
        description:
          - How the role reaches the guest.
          - V(agent) uses the QEMU guest agent, and needs no network.
          - V(winrm) is for a template in which WinRM already works. It cannot change IP addresses.
          - V(auto) is V(agent) if the VM has a guest agent configured, and otherwise V(winrm).
          - V(none) skips the host.
      windows_bootstrap_initial_password:
        type: raw
        description:
          - The template's administrator password, for the method V(winrm). It is tried if the guest rejects C(windows_bootstrap_admin_password).
        no_log: true
      windows_bootstrap_name:
        type: str
        description:
          - The computer name, of at most 15 letters, digits and hyphens.
          - The default is C(domain_controller_name), C(domain_join_name), or the inventory name up to its first
            dot.
      windows_bootstrap_credssp:
        type: bool
        description:
          - Whether WinRM accepts CredSSP.
          - By default, CredSSP is turned on if C(ansible_winrm_transport) includes it, and is otherwise left alone.
      windows_bootstrap_http:
        type: bool
        description:
          - Whether to open an HTTP listener beside the HTTPS one. An existing listener is never removed.
          - The default is true if the inventory sets port 5985 or the scheme V(http).
      windows_bootstrap_allow_from:
        type: list
        default:
          - Any
        elements: str
        description:
          - The IP addresses and subnets from which the role's firewall rules allow WinRM. Behind bastions, list
            the last one.
      windows_bootstrap_disks:
        type: list
        default: []
        elements: dict
        description:
          - The data disks to bring online. Each is found by its serial number, and is formatted only if it is blank.
            An entry has these keys.
          - C(slot) is a disk of the VM, such as V(scsi1).
          - C(letter) is the drive letter, from V(D) to V(Z).
          - C(label) is optional, and has up to 32 characters. An empty one removes the label.
          - C(file_system) is optional, and is V(ntfs) or V(refs). By default, a blank disk gets NTFS.
      windows_bootstrap_extend:
        type: bool
        default: true
        description:
          - Whether the system volume and the data volumes are extended when their disks have grown.
      windows_bootstrap_timeout:
        type: int
        default: 1200
        description:
          - Seconds to wait for the first boot, and again for a restart.
