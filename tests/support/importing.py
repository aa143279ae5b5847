"""Import in this process, and read the file back as the playbooks do: through Ansible's inventory and templating."""

import time
from types import SimpleNamespace
from unittest.mock import patch

from ansible.inventory.helpers import get_group_vars
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.sharing import Sharing
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.host_variables import HostVariables
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play import naming
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.declaration import declare_alone
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.importing.task import run_import
from lab.pve.vm import Vm

IMPORT = "drawbridge.proxmox.import"


def put(site, vmid, node="pve1", *, running=False, **config):
    """A VM with this very config file, as years of use may have left it."""
    state = site.cluster.state
    with state.locked():
        state.vms[vmid] = Vm(vmid, node, {key: str(value) for key, value in config.items()})
        state.vms[vmid].started = time.monotonic() - 86400 if running else None
        state.take_stats()
    return state.vms[vmid]


def imported(site, file, *, check=False, **variables):
    """The artifact, with `written`, `report` and `warnings`."""
    warnings = []
    settings = resolve_settings({}, variables, site.env)
    outcome = run_import(
        {"import_file": file and str(file), **variables}, settings, Invocation(check, warn=warnings.append)
    )
    return SimpleNamespace(**outcome.artifact, written=outcome.written, report=outcome.report, warnings=warnings)


class _Action:
    """What a declaration asks of the task that plans."""

    def __init__(self, inventory, templar, extra):
        self._running = SimpleNamespace(manager=SimpleNamespace(_inventory=inventory))
        self._templar, self._hosts, self._extra = templar, inventory.hosts, extra

    def settings(self, _variables):
        return {}

    def variables_of(self, name):
        host = self._hosts[name]
        return {**get_group_vars(host.get_groups()), **host.get_vars(), **self._extra}


def declarations(file, **extra):
    """The options that each host of an inventory comes to."""
    loader, found = DataLoader(), {}
    inventory = InventoryManager(loader, [str(file)])
    assert not inventory.hosts.keys() & inventory.groups.keys()
    action = _Action(inventory, Templar(loader), extra)
    for name in inventory.hosts:
        variables = HostVariables(Templar(loader, action.variables_of(name)))
        with patch.object(naming, "_sharing", return_value=Sharing()):
            found[name] = declare_alone(action, name, variables, None, follows=True).options
    return found
