---
domain_controller_domain: "{{ ad_domain }}"
domain_controller_ous: ["{{ ad_servers_ou }}"]
domain_controller_safe_mode_password: "{{ vault_safe_mode_password }}"

# The first controller's Administrator becomes the domain's.
windows_bootstrap_admin_password: "{{ vault_domain_password }}"
