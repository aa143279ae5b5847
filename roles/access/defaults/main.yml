---
access_user: ansible@pve
access_token: fleet
access_replace_token: false
access_role: Drawbridge
access_extra_privileges: []
access_paths: [/]
access_seed_storages: []
access_storage: local
access_ssh_user: drawbridge
access_ssh_keys: []
