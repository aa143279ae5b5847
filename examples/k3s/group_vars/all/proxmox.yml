---
# The token comes from PROXMOX_TOKEN_ID and PROXMOX_TOKEN_SECRET.
proxmox_api_host: pve1.example.com
proxmox_ca_path: "{{ inventory_dir }}/pve-root-ca.pem"
proxmox_bastion: ops@bastion.example.com
ansible_connection: drawbridge.proxmox.ssh

provision_owner: k3s

cloud_templates:
  k3s-debian-13:
    url: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2

# What every node has. servers.yml and agents.yml each add a layer.
provision_vm:
  clone: k3s-debian-13
  tags: [k3s]
  cpu: {cores: 2, type: x86-64-v2-AES}
  disks: [{slot: scsi0, size: 20G}]
  nics: [{slot: net0, bridge: vmbr0, ip: "{{ address }}/24", gateway: 192.0.2.1}]
  cloud_init:
    user: ops
    ssh_keys: ["{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"]
    dns_servers: [192.0.2.1]
    user_data:
      packages: [qemu-guest-agent, curl]
      runcmd: [systemctl start qemu-guest-agent]
