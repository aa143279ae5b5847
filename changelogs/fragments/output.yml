---
minor_changes:
  - >-
    The playbooks no longer print their empty plays, skipped tasks and includes, and they tell a failure once. ``-v`` shows
    everything. Callbacks and AWX still get every event, and your own plays and task files print as before.
  - Every diff is headed with its host, and with its VM, template or file where that has another name.
  - >-
    The final table has a column ``WAITS FOR RESTART``, in place of a warning for each VM, and its column ``CHANGE`` is at most
    40 characters wide. All steps are still in ``provision_machine.steps`` and in the artifact.
  - A long clone, disk move, migration, download or upload says for which VM it is, and how far it has come in percent.
  - vm_info - ``short=true`` returns ``listing``, with a line for each VM, in place of ``vms``.
  - Preflight counts the checks that passed, and names only the others.
bugfixes:
  - The diff of a VM with a seed ISO showed the hash of its content, against which a secret in it could be guessed.
  - Progress no longer quotes a download's log, where a secret in the path of a URL was not hidden.
  - A plan showed a new seed ISO as ``size 68K -> (none)``.
