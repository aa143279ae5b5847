---
breaking_changes:
  - "inventory - If you use the lookup ``password`` with a relative path: before you upgrade, move its files out of the installed
    collection's ``playbooks/plays``, to beside your own playbook or into the directory where you run ``up``. They are now kept there.
    ``ansible-galaxy`` deletes the old place, and you would get new passwords."
