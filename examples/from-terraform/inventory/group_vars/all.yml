---
# The endpoint and the token come from the provider's PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN.
proxmox_ca_path: "{{ ansible_config_file | dirname }}/pve-root-ca.pem"
proxmox_bastion: ops@bastion.example.com
ansible_connection: drawbridge.proxmox.ssh

provision_owner: prod
