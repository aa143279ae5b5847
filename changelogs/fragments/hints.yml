---
minor_changes:
  - An unknown option is answered with the one that was meant, also if it is on another level (``cores`` with
    ``cpu.cores``), or has the name that Proxmox VE, community.proxmox, Terraform or Packer gives it. A value of the
    wrong shape is named with its path.
  - A relative path in a lookup of the inventory, such as ``lookup('file', 'keys/ops.pub')``, is tried beside your
    playbook, beside the inventory and in the working directory. It used to be tried only among the collection's files.
  - A wrong ``ostype``, ``scsi_controller``, ``display``, ``cpu.cores`` or ``cpu.sockets``, and a misspelt key in
    ``config``, are refused before the VM is cloned.
  - A playbook that ``--tags`` or ``--skip-tags`` leaves out says so.
breaking_changes:
  - all inventories - A misspelt variable, such as ``provison_vm``, ``provision_vm_db`` or ``proxmox_bastian``, stops
    every playbook before its first change. It used to be ignored. Run ``plan`` once. Correct each name that it reports,
    or rename the variable if it is your own. One that another variable's expression uses is never reported.
  - vm - A misspelt key or field in ``unset``, such as ``net0.tga`` or ``on_boot``, is refused. It used to remove
    nothing. Correct it if the setting is to go, or else take it out. A list or a mapping in place of text is refused
    too, so put such text in quotes.
  - playbooks - A run fails if ``--tags`` selects no task at all, or if no inventory could be read. It used to do
    nothing and exit with 0. To choose hosts, use ``--limit``.
