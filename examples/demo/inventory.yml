---
# The fleet that `make demo` brings up. The lab exports the PROXMOX_* settings, the bastion and the LAB_* values.
all:
  vars:
    provision_owner: demo
  children:
    linux:
      children:
        web:
          hosts:
            web01: {node: pve1, packages: [nginx]}
            web02: {node: pve2, packages: [nginx, certbot]}
        db:
          hosts:
            db01: {node: pve3, packages: [postgresql]}
      vars:
        ansible_connection: drawbridge.proxmox.ssh
        provision_vm:
          clone: debian-13
          node: "{{ node }}"
          memory: 2G
          disks: [{slot: scsi0, size: 20G}]
          cloud_init:
            user: ops
            ssh_keys: ["{{ lookup('env', 'LAB_SSH_PUBLIC_KEY') }}"]
            user_data: {packages: "{{ packages }}"}
    windows:
      hosts:
        app01: {address: 127.20.0.21}
      vars:
        ansible_connection: drawbridge.proxmox.winrm
        provision_vm:
          clone: windows-2025
          cpu: {cores: 4}
          disks: [{slot: scsi0, size: 80G}]
          nics: [{slot: net0, bridge: vmbr0, ip: "{{ address }}/16", gateway: 127.20.0.1}]
          cloud_init: {dns_servers: ["{{ lookup('env', 'LAB_DC_ADDRESS') }}"]}
        windows_bootstrap_admin_password: "Demo-1-{{ lookup('env', 'LAB_ROOT_PASSWORD') }}"
        domain_join_domain: corp.example.com
        domain_join_user: CORP\joiner
        domain_join_password: "{{ lookup('env', 'LAB_JOIN_PASSWORD') }}"
