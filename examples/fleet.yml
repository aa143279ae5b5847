---
# ansible-playbook -i fleet.yml drawbridge.proxmox.up
# The token comes from PROXMOX_TOKEN_ID and PROXMOX_TOKEN_SECRET, and the passwords from a vault.
# For AWX, write the passwords here as !vault values, and the SSH key as text: see docs/how-to/awx.md.
all:
  vars:
    provision_owner: prod
    proxmox_api_host: pve1.example.com
    proxmox_ca_path: pve-root-ca.pem
    proxmox_bastion: ops@bastion.example.com
    cloud_templates:
      debian-13:
        url: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2
        vm: {disks: [{slot: scsi0, size: 10G}]}
  children:
    web:
      hosts:
        web[01:10]:
      vars:
        ansible_connection: drawbridge.proxmox.ssh
        provision_vm:
          clone: debian-13
          memory: 2G
          cloud_init:
            user: ops
            ssh_keys: ["{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"]
            user_data:
              packages: [qemu-guest-agent, nginx]
              runcmd: [systemctl start qemu-guest-agent]
    windows:
      hosts:
        dc01:
          address: 192.0.2.10
          domain_controller_domain: corp.example.com
          domain_controller_safe_mode_password: "{{ vault_safe_mode_password }}"
          domain_controller_ous: ["OU=Servers,DC=corp,DC=example,DC=com"]
        app01:
          address: 192.0.2.21
          provision_vm__data: {disks: [{slot: scsi1, size: 200G}]}
          windows_bootstrap_disks: [{slot: scsi1, letter: D, label: Data}]
        app02: {address: 192.0.2.22}
      vars:
        ansible_connection: drawbridge.proxmox.winrm
        provision_vm:
          clone: windows-2025
          cpu: {cores: 4}
          disks: [{slot: scsi0, size: 80G}]
          nics: [{slot: net0, bridge: vmbr0, vlan: 20, ip: "{{ address }}/24", gateway: 192.0.2.1}]
          cloud_init: {dns_servers: [192.0.2.10]}
        windows_bootstrap_admin_password: "{{ vault_admin_password }}"
        domain_join_domain: corp.example.com
        domain_join_ou: OU=Servers,DC=corp,DC=example,DC=com
        # In a new forest, the controller's administrator is the only account.
        domain_join_user: CORP\Administrator
        domain_join_password: "{{ vault_admin_password }}"
