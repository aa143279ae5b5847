---
# import writes imported.yml beside this file, with a group for each tag whose VMs share settings.
web:
  children:
    tag_web:
