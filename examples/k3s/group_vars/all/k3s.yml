---
k3s_first_server: "{{ groups.servers | first }}"
k3s_url: "https://{{ hostvars[k3s_first_server].address }}:6443"
k3s_join: "{{ {'cluster-init': true} if inventory_hostname == k3s_first_server else {'server': k3s_url} }}"

# cloud-init installs k3s in the first boot. It starts without blocking, and retries until the first server is there.
provision_vm__10_k3s:
  cloud_init:
    user_data:
      write_files:
        - path: /etc/rancher/k3s/config.yaml
          permissions: "0600"
          content: "{{ k3s_config | combine(k3s_join, {'token': vault_k3s_token}) | to_nice_yaml }}"
      runcmd:
        - set -e
        - curl -fsSL --retry 5 -o /run/install-k3s https://get.k3s.io
        - INSTALL_K3S_SKIP_START=true sh /run/install-k3s {{ k3s_role }}
        - systemctl start --no-block {{ k3s_service }}

# These run for each node around its restart, one node at a time.
roll_before: tasks/drain.yml
roll_after: tasks/check.yml

# kubectl runs on a server, so you need no kubeconfig and no route to port 6443. It is never the one that restarts.
kubectl: /usr/local/bin/kubectl
kubectl_host: "{{ groups.servers | reject('eq', inventory_hostname) | first }}"
