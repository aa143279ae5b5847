---
provision_spread: agents
provision_vm__20_agents:
  tags: [agent]
  cpu: {cores: 4}
  memory: 8G
  disks: [{slot: scsi0, size: 60G}]

k3s_role: agent
k3s_service: k3s-agent
k3s_config: {}
