---
provision_vm__10_members:
  cpu: {cores: 4}
  memory: 8G

windows_bootstrap_admin_password: "{{ vault_local_password }}"

domain_join_domain: "{{ ad_domain }}"
domain_join_ou: "{{ ad_servers_ou }}"
# A new forest has no other account.
domain_join_user: AD\Administrator
domain_join_password: "{{ vault_domain_password }}"
