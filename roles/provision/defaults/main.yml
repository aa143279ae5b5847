---
provision_adopt: false
provision_wait: true
provision_dry_run: false
