---
minor_changes:
  - A plan's totals tell the VMs that ``up`` restarts from those that will need a restart. The JSON and the digest are unchanged.
  - Plans and diffs show a disk that is yet to be made by its size and storage, such as ``40G on local-lvm``.
bugfixes:
  - Preflight reports a bridge that no node has once, and not once for each node.
  - With ``--check``, ``up`` lists the Windows and domain steps of a clone whose template is yet to be built.
  - A planned migration is headed with the node that the VM is on.
  - The advice of ``down``, ``rebuild``, ``import`` and of a failed adoption fits the run's extra variables and inventory.
