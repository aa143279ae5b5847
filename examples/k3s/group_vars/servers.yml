---
# No two servers share a Proxmox VE node, so etcd keeps its quorum when one fails.
provision_spread: servers
provision_vm__20_servers:
  tags: [server]
  memory: 4G

k3s_role: server
k3s_service: k3s
k3s_config:
  node-taint: [CriticalAddonsOnly=true:NoExecute]
  write-kubeconfig-group: ops
  write-kubeconfig-mode: "0640"
