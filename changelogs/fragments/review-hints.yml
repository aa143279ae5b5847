---
minor_changes:
  - A ``boot_order`` that names a device which the VM would not have is refused in the plan, before the VM is cloned.
  - The collection's settings and variables can be built from ``inventory_dir`` on the implicit localhost too, where
    ``access``, ``import`` and many ad-hoc commands run. All inventory files have to be in one directory.
