---
minor_changes:
  - examples - three whole repositories to copy, ``examples/k3s``, ``examples/windows-domain`` and
    ``examples/from-terraform``, take the place of ``examples/fleet.yml``.
  - demo - ``make demo`` also shows an edit, its plan and a rolling restart. ``STEPS='day-one shell'`` ends in a shell in the lab.
