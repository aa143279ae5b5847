---
# A Windows host with an HTTP listener, for a page whose inventory does not declare it.
all:
  hosts:
    app01:
      provision_owner: prod
      provision_vm:
        clone: windows-2025
        nics: [{slot: net0, ip: 127.20.0.21/24}]
      windows_bootstrap_admin_password: Adm1n-secret-word
      windows_bootstrap_http: true
