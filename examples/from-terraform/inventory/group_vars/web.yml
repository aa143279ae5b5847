---
# This layer comes after those that import writes for groups, and before each host's own.
provision_vm__20_web:
  tags: [web]
