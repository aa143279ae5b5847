---
# The token comes from PROXMOX_TOKEN_ID and PROXMOX_TOKEN_SECRET.
proxmox_api_host: pve1.example.com
proxmox_ca_path: "{{ inventory_dir }}/pve-root-ca.pem"
proxmox_bastion: ops@bastion.example.com
ansible_connection: drawbridge.proxmox.winrm

provision_owner: windows

cloud_templates:
  win-2025:
    windows:
      release: "2025"
      iso: local:iso/windows-server-2025.iso
      drivers: local:iso/virtio-win.iso

provision_vm:
  clone: win-2025
  disks: [{slot: scsi0, size: 80G}]
  nics: [{slot: net0, bridge: vmbr0, ip: "{{ address }}/24", gateway: 192.0.2.1}]
  cloud_init:
    dns_servers: "{{ groups.controllers | map('extract', hostvars, 'address') }}"
