---
minor_changes:
  - The manual has a reference of every playbook, variable, option, connection setting and privilege, in ``docs/reference``.
    ``ansible-doc`` describes the options in the same, plainer words.
  - "``make site`` builds the manual into a web site with search, in ``dist/site``."
