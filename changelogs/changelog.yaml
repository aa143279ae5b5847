---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
    release_date: '2026-12-25'
  0.2.0:
    changes:
      breaking_changes:
        - 'all inventories - If you have no ``provision_owner``: add ``provision_owner:
          drawbridge``, which keeps your VMs as they are. Where two inventories share
          a cluster, give one of them another owner, check that no VM is in both,
          and run its ``up`` once with ``-e provision_adopt=true``.'
        - 'awx - If you give ``playbooks/awx.yml``''s data to AWX: add the new files
          of ``examples/awx`` to the project, load it again, and build the image with
          ansible-builder 3.1.'
        - 'cloud-init - If you edit ``user_data`` only for VMs that are yet to be
          made: the existing VMs are now drift until they are rebuilt or reprovisioned.
          Put the edit in a layer for the new hosts.'
        - 'cloud-init - If you edit keys, a user, a password or an address with ``restart_if_pending``:
          expect a restart, which brings the edit in. A VM without custom data then
          gets new host keys.'
        - 'cloud-init - If you edited a login, an address or user-data with 0.1.0
          and never reprovisioned: nothing recorded that, so the plan is clean. Rebuild
          or reprovision the VM, and take removed keys out of the guest yourself.'
        - 'cloud-init - If you give ``cloud_init.password`` as an Argon2, scrypt or
          PBKDF2 hash: give the password, or a SHA-512 or bcrypt hash. The guest''s
          password was the hash''s text.'
        - 'cloud-init - If you give ``ssh_keys`` only empty text, to mean no keys:
          give ``[]``. An empty file would otherwise remove every key.'
        - 'cloud-init - If you give ``user`` or ``password`` in ``cloud_init`` and
          another in its user-data: the declared login now wins, and the other user
          is a second account. The seed is written again, and waits for a first boot.'
        - 'cloud-init - If you give a ``citype`` other than ``nocloud`` in ``config``,
          beside custom data for Linux: take it out. The guest could not read that
          data.'
        - 'cloud-init - If you give cloud-init data from a UTF-16 file: save it as
          UTF-8.'
        - 'cloud-init - If you have a guest whose cloud-init failed: ``up`` now keeps
          failing. `Mend or accept it <docs/how-to/user-data.md>`__.'
        - 'cloud-init - If you put more than 1 MiB of user-data on a seed ISO, or
          test for ``snippet_too_large``: let the guest download the large parts.
          The code is ``user_data_too_large``.'
        - 'cloud-init - If you remove keys from a VM without custom data, with the
          default token on version 9: grant ``VM.GuestAgent.Unrestricted``, or set
          ``delivery: iso``. Until then the removal waits in every plan.'
        - 'connection settings - If you give ``bastion`` or another SSH setting in
          ``provision_vm``, and reach the guests another way: our connections now
          take that route too, since the address may be another site''s guest. Set
          ``proxmox_find_guest: false`` to keep yours.'
        - 'connection settings - If you have a list inside the list of ``bastion``:
          it now holds the alternatives of one hop. For further hops, apply ``flatten``.'
        - 'connection settings - If you log in with ``PROXMOX_VE_USERNAME`` and ``PROXMOX_VE_PASSWORD``,
          and to the nodes as another user: set ``PROXMOX_VE_SSH_USERNAME`` or ``ssh_user``.
          As for the provider, the API''s login stands in for a missing one.'
        - 'connection settings - If you set ``PROXMOX_VE_ENDPOINT`` without a port:
          add ``:8006``. It now means 443, as it does to the Terraform provider.'
        - 'connection settings - If you set other ``PROXMOX_VE_*`` variables: ``INSECURE``
          must be ``true`` or ``1``, in lower case. ``SSH_AGENT``, ``SSH_SOCKS5_*``,
          ``MIN_TLS``, ``OTP`` and ``AUTH_TICKET`` now count.'
        - 'domain - If you have a member outside its ``domain_join_ou``: it is now
          drift. Set ``domain_join_move``, or correct the variable. Without a guest
          agent, every run looks the OU up with the join account.'
        - 'domain - If you join over an enabled account that has been used: disable
          or delete the account first. See `Join a domain <docs/how-to/join-a-domain.md>`__.'
        - 'domain - If you let a member wait under AWX for a controller that another,
          unsliced job has yet to make: set ``domain_join_wait: 1800``. That is now
          the default only where the run can expect a controller to be on its way.'
        - 'domain - If you rebuild a member of 0.1.0: remove it with ``down`` and
          not by hand, so that its account goes too.'
        - 'domain - If you rename a domain member by its inventory name: set ``domain_join_name``.'
        - 'domain - If you run ``--check`` or a dry ``down`` with a wrong join password:
          give the right one. Both now look accounts up.'
        - 'install - If you install the libraries yourself: run ``pip install -r requirements.txt``,
          which now has passlib, and for Windows sansldap. One that is too old fails
          with ``missing_library``.'
        - 'inventory - If you gave a setting or declaration as a fact, from a module
          or the fact cache: put it in the inventory, or use ``set_fact`` in the same
          run.'
        - 'inventory - If you have a variable ``proxmox_cluster`` of your own: it
          now names the host''s cluster. Rename it if one cluster''s hosts have different
          values.'
        - 'inventory - If you have a variable whose name is nearly one of the collection''s,
          such as ``provison_vm``, ``provision_vm_db`` or ``proxmox_bastian``: run
          ``plan``, and correct each name that it reports, or rename the variable
          if it is your own. It now stops every playbook before the first change.
          Also rename a variable of your own that begins with ``provision_vm__``.'
        - 'inventory - If you read a role''s default, such as ``provision_wait`` or
          ``access_user``, in an expression of your own: set that variable. The defaults
          are no longer variables.'
        - 'inventory - If you set ``ansible_user``, ``ansible_host`` or the like in
          a play''s or task''s ``vars`` after ``up`` or the roles: yours now wins.
          The connection variables are handed over as the inventory''s, and no longer
          as facts. So ``meta: refresh_inventory`` also brings back a host that the
          same run has set up and then removed.'
        - 'inventory - If you use a fact such as ``packages`` by its bare name in
          the options, ``when``, ``loop`` or ``delegate_to`` of our tasks: write ``ansible_facts.packages``.
          A ``PROXMOX_*`` variable in ``environment`` takes no fact at all.'
        - 'inventory - If you use the lookup ``password`` with a relative path: before
          you upgrade, move its files from ``playbooks/plays`` in the installed collection
          to beside your own playbook, or to the directory where you run ``up``. They
          are now kept there. ``ansible-galaxy`` deletes the old place, and you would
          get new passwords.'
        - 'modules - If you ran a module against a guest without ``delegate_to: localhost``:
          replace the token, and any SSH key that was given as text. The guest received
          them.'
        - 'modules - If you ran a module on the play''s host on purpose, such as on
          a node: add ``delegate_to`` with that host. Modules now run on the controller.'
        - 'playbooks - If you adopt a stopped VM and expect it to start: declare ``state:
          started``, or run ``up`` again.'
        - 'playbooks - If you change ``provision_owner``: give ``-e provision_adopt=true``
          in that same run. Another owner''s VM of the same name no longer stops ``up``:
          this owner gets its own.'
        - 'playbooks - If you count on a task result for each host of ``up``, in a
          callback: an unchanged host has none. It is in the recap, the table and
          the artifacts.'
        - 'playbooks - If you give a new host the static address of a stopped VM that
          left the inventory: set ``provision_renamed_from``, or ``prune`` that VM.'
        - 'playbooks - If you have changed a host''s ``clone`` since its VM was made:
          the plan may now show drift. Rebuild it, or set ``clone`` back.'
        - 'playbooks - If you keep ``provision_adopt`` on while you add a host: give
          it ``clone`` or ``import_from``, and a name that is not near an unmarked
          VM''s. Or turn ``provision_adopt`` off.'
        - 'playbooks - If you make a host''s VM with only blank disks, or with cloud-init
          settings and only a NIC to boot from: give it ``clone``, a disk with ``iso``,
          ``import_from`` or ``volume``, or name the NIC in ``boot_order``.'
        - 'playbooks - If you rely on ``up`` going on with the other VMs when one
          cannot be changed: it now stops before any write. Leave that host out with
          ``--limit``, or list the code in ``preflight_ignore``.'
        - 'playbooks - If you run a playbook with ``--tags`` that select no task,
          or without a readable inventory: expect it to fail. It used to do nothing
          and exit with 0. To choose hosts, use ``--limit``.'
        - 'playbooks - If you set ``confirm`` in the inventory or in a play: pass
          ``-e confirm=true``, or use a survey.'
        - 'playbooks - If you use ``restart_if_pending`` or ``state: restarted`` with
          ``up``: VMs now restart one at a time, and the first failure ends the run.
          Set ``roll_batch`` for more at once.'
        - 'playbooks - If you want the clones of a local template to stay on its node:
          set ``full_clone: false`` or ``node``. They now spread as full clones.'
        - 'snippet - If you read snippets'' text in ``--diff``: set ``diff_content:
          true``.'
        - 'ssh - If you name a guest''s user only in your SSH config, with ``ansible_connection:
          drawbridge.proxmox.ssh``: set ``ansible_user``, or ``proxmox_find_guest:
          false``. The VM''s cloud-init user now wins.'
        - 'ssh - If you rely on ``ANSIBLE_HOST_KEY_CHECKING=False`` for a declared
          guest whose key the agent may not read: set ``ansible_host_key_checking:
          false`` in the inventory, or put the key in ``known_hosts``.'
        - 'ssh - If you run against two clusters'' listed hosts with the API credential
          of one: set ``proxmox_find_guest: false`` for the other''s.'
        - 'vm - If you change a NIC''s ``mtu``, ``queues``, ``model`` or ``mac`` with
          ``restart_if_pending``: expect a restart. Proxmox VE used to pull the NIC
          out of the running guest.'
        - 'vm - If you give a list or a mapping where an option takes text: put it
          in quotes.'
        - 'vm - If you give a size, storage or format in ``config`` that the disk
          does not have: correct it, or the disk is grown, moved or converted. Another
          kind of EFI disk or TPM is refused.'
        - 'vm - If you give fields that do not go together in ``config``, such as
          ``aio=native`` with a host cache, or a gateway with DHCP: change one of
          them. They are refused where they are new, since the VM would not start,
          or would have no address.'
        - 'vm - If you have two VMs whose names differ only in case: give ``vmid``,
          or rename one.'
        - 'vm - If you keep an entry with ``slot: unusedN`` and ``state: destroyed``:
          take it out once it has done its work. It is refused while a later disk
          has that volume name.'
        - 'vm - If you let SSH reach only some nodes: a removal now looks for snippets
          on every node, and warns of the others.'
        - 'vm - If you list an option''s name or a misspelt key in ``unset``, such
          as ``net0.vlan`` or ``on_boot``: use Proxmox''s name, which the error gives,
          or take it out. It used to remove nothing.'
        - 'vm - If you move a VM to a node in maintenance, or against an HA rule:
          change that first. It is now refused with ``migration_blocked``.'
        - 'vm - If you name a new VM by its IP address: give the host a name, and
          the address as ``ansible_host``.'
        - 'vm - If you remove a VM that has a detached disk, with a token confined
          to a pool: destroy that disk first, or grant ``VM.Audit`` on ``/vms``.'
        - 'vm - If you remove a VM whose detached disk another VM of the fleet uses:
          run ``down`` twice, or hand the disk over with ``qm disk move``.'
        - 'vm - If you run two VMs with one address on one bridge and VLAN: set ``check_address:
          false``.'
        - 'vm - If you start or stop a VM that does not exist, with nothing to make
          it from: give ``clone``, ``disks`` or ``nics``, or use ``state: present``.'
        - 'vm - If you test for ``status == ''absent''``, with a token confined to
          a pool: allow ``not visible`` too.'
        - 'vm - If you want a new disk on a directory, NFS or CIFS to be raw: give
          ``format: raw``. It is now qcow2, which has snapshots. Existing disks stay.'
        - 'windows - If you gave a Windows VM ``cloud_init.password``: Proxmox VE
          still holds it in clear text. List ``cipassword`` in ``unset``, and change
          the password.'
        - 'windows - If you have a Windows template whose Cloudbase-Init needs that
          password: set ``cloud_init.store_password: always``. Without it, Cloudbase-Init
          sets a random one whenever it runs again, until the next ``up``.'
        - 'windows - If you keep free space behind C: on purpose: set ``windows_bootstrap_extend:
          false``. C: now follows its disk.'
        - 'windows - If you make a new token for Windows guests with the role ``access``:
          set ``access_uses: [vms, windows, images, snapshots]``. A token that has
          ``windows`` keeps it. For a Linux fleet, ``[vms, images, snapshots]`` takes
          it away.'
        - 'winrm - If you reach Windows hosts of the inventory plugin only on 5985,
          with another connection, or with ``proxmox_find_guest: false``: set ``ansible_port:
          5985``. The plugin no longer does, and our connection takes 5986 where it
          can pin that.'
        - 'winrm - If you test for ``winrm_account_unusable`` where policy blocks
          NTLM: test for ``winrm_ntlm_blocked``.'
        - 'winrm - If you use CredSSP or Basic over HTTP, or with ``ansible_winrm_server_cert_validation:
          ignore``: pin or validate the certificate, as ``up`` does, or use ``ntlm``.
          See `WinRM <docs/how-to/winrm.md>`__.'
        - 'winrm - If you use ``ansible_winrm_transport: kerberos``: install the extra
          ``kerberos``, which takes pykerberos'' place. Write the user with its domain:
          a bare name is a local account, as for NTLM.'
      bugfixes:
        - lost data - A domain member was renamed to its inventory name.
        - lost data - A host from one cluster's inventory was acted on in another
          cluster that had the same id and name.
        - lost data - A refused removal left a VM without its snippets, unable to
          start. ``up`` and ``down`` at once did the same to running VMs.
        - lost data - A second inventory could take over a live server's computer
          account, and its ``down`` deleted it.
        - lost data - A standing entry for ``unused0`` destroyed a later disk that
          was only to be detached.
        - lost data - After a lost answer, a lock or a slow stop, a write could destroy,
          stop, edit, resize, migrate or roll back another VM that had got the id
          meanwhile. `Races <docs/background/races.md>`__ describes the window that
          the API still leaves.
        - lost data - Removing a VM deleted a volume that another VM used. Plans now
          name each volume that goes.
        - lost data - The example of ``snapshot`` rolled back to an old snapshot when
          it was run again. Results now give a snapshot's ``age``.
        - lost data - Two inventories without an owner changed and destroyed each
          other's VM of the same name.
        - 'lost data - ``confirm: true`` anywhere in the inventory armed ``down``.'
        - 'needless failure - A UEFI or q35 Linux guest could miss its cloud-init
          drive. A new VM now has it as ``scsi30``, and existing ones keep theirs.
          With ``citype: configdrive2``, custom data gave the guest nothing.'
        - needless failure - A crowded sshd was not dialled again, an expired ticket
          was not renewed, and a stalled bastion was blamed on the node.
        - needless failure - A disk smaller than its image, and a full snippet directory,
          were found only after the VM was made.
        - needless failure - A guest's address was not found on a bridge, bond, VLAN
          or Hyper-V switch. Files did not reach a guest without SFTP.
        - needless failure - A join failed if the old account was in another OU. A
          domain that blocks NTLM stopped ``up``, which now uses the agent.
        - needless failure - A public key with a BOM was refused, and a bad CA file
          was reported as ``api_unreachable``.
        - needless failure - A wrong DNS server cost every AWX job half an hour. A
          user name with a doubled backslash or a control character was tried.
        - needless failure - AWX refused a launch by API, and the execution environment
          needed a compiler.
        - needless failure - After a migration by hand or by HA, ``up`` restarted
          the VM for nothing.
        - needless failure - An address that two VMs already share, or a gateway that
          one already has, stopped the whole fleet.
        - needless failure - Behind a reverse proxy no error of Proxmox VE was recognised,
          so every new VM failed.
        - needless failure - HA dropped a request that followed another, which left
          the VM down until the timeout.
        - needless failure - New VMs favoured a node in maintenance, and could go
          to one that lacks their devices, ISOs or images.
        - needless failure - Parallel runs failed on each other's VMs, and one run's
          forks raced for ids.
        - needless failure - Restarts ended the wait for Windows Setup. A skewed clock,
          a deleted computer account, or an administrator of another name stopped
          a join or a repair.
        - needless failure - The ``agent`` connection lost large answers, and could
          hold all of a node's API workers.
        - needless failure - What blocks a migration was found only after the VM had
          been shut down, and never in check mode.
        - needless failure - ``vm_info`` and the inventory could fail with a TLS error
          when their threads connected at once.
        - wrong result - A broken trust could pass as working, and a network cmdlet's
          refusal as success.
        - wrong result - A group's ``provision_vm`` replaced the site's, and ``up``
          made a VM with no disk and no NIC.
        - wrong result - A guest passed as ready although cloud-init had failed in
          an earlier run, had not run, or had dropped the user-data.
        - wrong result - A member in another OU gave a clean plan, and so did a domain
          on a Linux VM, with no word of either.
        - wrong result - A new VM could take another's address, and later plays then
          ran on that one.
        - wrong result - A new key, password, user or address never reached a guest
          with custom data, a removed key went on working, and the plan was clean.
          A ``reprovision`` was forgotten by the next run.
        - wrong result - A paused, suspended or halted VM passed as started.
        - 'wrong result - A size or storage in ``config`` was ignored. Tags lost their
          case, a ``$2b$`` hash was hashed again, and ``vmgenid: 1`` changed on every
          run.'
        - wrong result - A step was planned in every run for an IPv6 address in another
          spelling, for comments or repeats among SSH keys, for a disk whose size
          is no whole MiB, and for a ``machine`` without a type.
        - wrong result - A template's changed ``url`` or ``checksum`` gave a clean
          plan.
        - wrong result - A typo in a name made an empty VM, and a name in another
          case made a second one.
        - wrong result - AWX and a terminal rewrote each other's cloud-init data.
        - wrong result - Ignition JSON was rewritten to cloud-config, a ``chpasswd``
          dropped the VM's own password, and ``!!binary`` arrived as ``b'...'``.
        - wrong result - With ``--check``, ``up`` left out the Windows and domain
          steps of a clone whose template was yet to be built.
        - wrong result - ``--check`` left out the domain's steps when ``windows_bootstrap``
          had any, and called a leave and a join a repair. A dry ``down`` listed accounts
          that the real one kept.
        - wrong result - ``down`` reported success with volumes left behind, and ``absent``
          for a VM that the token could not see. ``up`` made its twin.
        - wrong result - ``up`` could change one VM and then fail on the next one's
          disk. Preflight now checks each VM's real plan.
      major_changes:
        - One inventory can hold `several clusters <docs/how-to/clusters.md>`__. Plans,
          tables, artifacts and errors name each, by ``proxmox_cluster`` if it is
          set.
        - The connections `find their guest <docs/how-to/reach.md>`__ and its host
          key in any run. Later runs need no ``windows_bootstrap`` first.
        - The fleet is `placed as a whole <docs/how-to/spread.md>`__, with ``provision_spread``
          and ``provision_nodes``.
        - The playbook ``import`` `writes an inventory <docs/how-to/import.md>`__
          from the VMs that a cluster has.
        - The playbook ``patch`` `takes a snapshot and runs your tasks <docs/how-to/patch.md>`__
          in batches, and rolls back a host that fails. For it, the role ``access``
          now grants ``VM.Snapshot`` unless ``access_uses`` is set.
        - The playbook ``plan`` gives `one report for the fleet <docs/how-to/plan.md>`__,
          also as JSON, with an exit status for drift and a digest that binds ``up``.
        - The playbook ``prune`` `removes the VMs <docs/how-to/remove.md>`__ that
          have left the inventory.
        - The playbooks ``restart`` and ``rebuild`` `restart <docs/how-to/restart.md>`__
          or `rebuild <docs/how-to/rebuild.md>`__ VMs in batches, with your own checks.
        - VMs can be put under `HA <docs/how-to/ha.md>`__, with affinity rules, ``provision_keep_ha_rules``,
          and the use ``ha`` of the role ``access``.
        - Variables named ``provision_vm__*`` are `layers <docs/how-to/layers.md>`__
          over ``provision_vm``, which may be ``{}``.
        - WinRM and ``down`` can use `Kerberos <docs/how-to/kerberos.md>`__ through
          the bastion, with no ``krb5.conf``, ``kinit`` or DNS on the controller.
        - Windows templates are `built from their ISO <docs/how-to/windows-templates.md>`__,
          with ``windows`` in ``cloud_templates`` and the use ``windows_iso`` of the
          role ``access``.
      minor_changes:
        - access - The playbook ``access`` asks for root's password and makes the
          token. ``access_uses`` takes ``all``, and ``access_token_file`` defaults
          to ``~/proxmox-token.env``.
        - 'awx - Every playbook publishes artifacts, also when preflight or all hosts
          fail: ``drawbridge_failures``, ``drawbridge_removed`` from ``down``, and
          a failed host''s ``code``, ``cause`` and ``fix`` in ``drawbridge_machines``.'
        - awx - There are job templates for the new playbooks, a workflow of plan,
          approval and ``up``, and ``awx_forks``. A nightly drift check is on once
          the data is loaded.
        - cloud-init - User-data may be in any format of cloud-init and Cloudbase-Init,
          or for Ignition, Talos and others.
        - connection settings - ``api_host`` takes a list of nodes, ``api_fingerprint``
          a list of certificates, and a bastion can have alternatives. A node that
          the cluster cannot reach counts as offline before Proxmox VE lists it so.
        - connection settings - ``api_otp``, ``api_min_tls``, ``node_socks_proxy``
          and ``node_ssh_agent`` are new.
        - demo - ``make demo`` also shows an edit, its plan and a rolling restart.
          ``STEPS='day-one shell'`` ends in a shell in the lab.
        - domain - ``domain_join_move`` moves a member to its OU. The plan shows a
          member's name, OU and trust, and which steps restart it.
        - examples - Three whole repositories to copy, ``examples/k3s``, ``examples/windows-domain``
          and ``examples/from-terraform``, take the place of ``examples/fleet.yml``.
        - inventory - A relative path in a lookup of the inventory, such as ``lookup('file',
          'keys/ops.pub')``, is tried beside your playbook, beside the inventory and
          in the working directory. It used to be tried only among the collection's
          files.
        - inventory - Booleans are read as Ansible reads them, ``y`` included.
        - inventory - The collection's variables can use ``inventory_dir`` on the
          implicit localhost too, if all inventory files are in one directory.
        - inventory - ``provision_renamed_from`` renames a VM in place.
        - inventory plugin - ``hostnames`` and ``cluster`` are new.
        - manual - The `manual <docs/README.md>`__ is arranged by task, and its pages
          have moved. Only ``docs/errors.md``, ``docs/lab.md`` and ``docs/stored-data.md``
          keep their paths.
        - manual - The manual has a reference of every playbook, variable, option,
          connection setting and privilege, in ``docs/reference``. ``ansible-doc``
          describes the options in the same, plainer words.
        - manual - ``make site`` builds the manual into a web site with search, in
          ``dist/site``.
        - output - A long clone, disk move, migration, download or upload says for
          which VM it is, and how far it has come in percent.
        - output - Every diff is headed with its host, and with its VM, template or
          file where that has another name.
        - output - Preflight counts the checks that passed, and names only the others.
        - output - The final table has a column ``WAITS FOR RESTART``, in place of
          a warning for each VM, and its column ``CHANGE`` is at most 40 characters
          wide. All steps are still in ``provision_machine.steps`` and in the artifact.
        - output - The playbooks no longer print their empty plays, skipped tasks
          and includes, and they tell a failure once. ``-v`` shows everything. Callbacks
          and AWX still get every event, and your own plays and task files print as
          before.
        - playbooks - A playbook that ``--tags`` or ``--skip-tags`` leaves out says
          so.
        - playbooks - An unchanged host costs ``up`` no fork, and ``down`` reads each
          other guest once.
        - playbooks - ``make acceptance`` also tries ``import``, ``restart``, ``rebuild``
          and ``prune``.
        - playbooks - ``ssh_config`` writes an OpenSSH config, for ``ssh``, ``rsync``
          and ``synchronize`` through the bastion.
        - snapshot - Snapshots expire by count or age. The module also takes ``uuid``,
          ``owner`` and ``wait``.
        - snippet - ``diff_content`` shows the text in a diff.
        - stored data - There are `new records <docs/stored-data.md>`__ of a VM's
          computer account, source, roll, cloud-init edits and failed boot, a mark
          on the account, a template's image, and the names of HA rules.
        - templates - ``nodes`` in ``cloud_templates`` keeps a copy on each node.
        - vm - A VM can move between different local storages.
        - vm - A ``boot_order`` that names a device which the VM would not have is
          refused before the VM is cloned.
        - vm - A wrong ``ostype``, ``scsi_controller``, ``display``, ``cpu.cores``
          or ``cpu.sockets``, and a misspelt key in ``config``, are refused before
          the VM is cloned.
        - vm - An unknown option is answered with the one that was meant, also if
          it is on another level (``cores`` with ``cpu.cores``), or has the name that
          Proxmox VE, community.proxmox, Terraform or Packer gives it. A value of
          the wrong shape is named with its path.
        - vm - In ad-hoc calls without ``name``, ``vm`` and ``snapshot`` work on the
          host's own VM. ``vm`` takes ``grow`` and ``create``, and devices as ``disks=slot=scsi1,size=10G``.
        - vm - The options ``uuid``, ``check_address``, ``accept_cloud_init_failure``
          and ``cloud_init.store_password`` are new, as are the results ``destroyed_volumes``
          and ``host_key_alias``.
        - vm - ``config`` takes dotted keys. There are options for a disk's ``aio``,
          ``format``, ``serial`` and limits, a NIC's ``rate`` and ``trunks``, ``cpu.flags``
          and ``cloud_init.drive_storage``.
        - vm - ``tags`` takes ``+name`` and ``-name``, and ``keep_other_tags`` spares
          the tags of other tools.
        - vm_info - ``short=true`` returns ``listing``, with a line for each VM, in
          place of ``vms``.
        - 'windows - C: follows its disk, and ``windows_bootstrap_disks`` sets up
          data disks.'
        - winrm - A host that blocks NTLM is named as such, before a password is sent.
      release_summary: 'Release 0.1.0 could destroy a VM, a disk or a computer account
        that was not its own, and could give away secrets. Upgrade before you run
        it against a real cluster again.


        Every inventory needs a ``provision_owner``, so start with the first upgrade
        step. With it, a fleet of 0.1.0 is unchanged for ``up``. The other steps apply
        only if you do what they name.'
      security_fixes:
        - A task without ``delegate_to`` sent the token to the play's host, and a
          guest's facts could redirect it.
        - A token's secret in the wrong setting was printed. So were secrets in the
          diff of a snippet, or of QEMU's ``args``.
        - A wrong ``api_password`` was tried once for each host, which could lock
          the account.
        - CredSSP and Basic gave the password to a host that was not verified.
        - One failed read through the agent turned a pinned host key into trust on
          first use.
        - Proxmox VE held the Windows administrator's password in clear text, and
          a Linux password's salt came from the VM's name.
        - The diff of a VM showed a short hash of its user-data, against which a secret
          in it could be guessed.
        - The diff of a VM with a seed ISO showed the hash of its content, against
          which a secret in it could be guessed.
        - The role ``access`` made every token root in all guests with an agent.
        - User-data stayed on a VM's old node after a migration, a snapshot or a removal.
        - With requests older than 2.32.2, ``api_fingerprint`` checked nothing.
    fragments:
      - examples.yml
      - hints.yml
      - output.yml
      - reference.yml
      - round.yml
    modules:
      - description: List the snapshots of a Proxmox VE VM, with their age
        name: snapshot_info
        namespace: ''
    release_date: '2027-01-01'
