"""The action of a module that, told of no VM, works on that of the task's host."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

from ansible import constants

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._core.settings import SETTINGS, variable_name
from ...module_utils._core.validation import validated
from ...module_utils._pve.guest.lookup import Lookup
from ...module_utils._pve.session import open_session
from ...module_utils._scout.locating import find_vm
from .._controller.listed import source_of
from .._controller.module_action import ModuleAction
from .host import GuestHost, host_of

# What a declaration says about how its VM is treated holds for any task.
_MANNERS = ("timeout", "shutdown_timeout", "force_stop", "keep_other_tags")
_LOOKUP_SECONDS = 600


class HostAction(ModuleAction):
    """Its module has the options name, vmid and owner, and refuses a VM that lacks the owner's mark."""

    @cached_property
    def host(self) -> GuestHost | None:
        """None if the task names its VM. The controller has the variables of the group all, and is no VM."""
        is_named = any(self._task.args.get(name) is not None for name in ("name", "vmid"))
        if is_named or self._running.host.name in constants.LOCALHOST:
            return None
        return host_of(self._templar._engine, delegates=False)

    def options(self) -> dict[str, Any]:
        given = {name: value for name, value in super().options().items() if value is not None}
        if (host := self.host) is None:
            return given
        owner, target = _owner(host, given.get("owner")), host.target
        own = {"name": target.name, "vmid": target.vmid, "uuid": target.uuid, **host.declared(*_MANNERS)}
        if target.former:
            own["name"] = self._present_name(host)
        known = {option.name for option in self.module.options}
        return {**{name: value for name, value in own.items() if name in known}, **given, "owner": owner}

    def settings(self, variables: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """As `up` takes them. The environment may lead to another cluster than the one that listed the host."""
        if (host := self.host) is None or variables is not None:
            return super().settings(variables)
        names = [setting.name for setting in SETTINGS]
        own = {name: value for name, value in host.declared(*names).items() if value is not None}
        if not (self._task.args.get("api_host") or own.get("api_host") or host.has(variable_name("api_host"))):
            source = source_of(host.name) or {}
            own = {name: source.get(name) for name in names if not host.has(variable_name(name))} | own
        over: Any = {variable_name(name): value for name, value in own.items() if value is not None}
        return super().settings(ChainMap(over, self.variables))  # type: ignore[arg-type]

    def _present_name(self, host: GuestHost) -> str | None:
        """The VM has its former name until `up` renames it."""
        settings = validated(SETTINGS, self.settings(), see="docs/how-to/connect.md")
        try:
            with closing(open_session(settings, self.invocation)) as session:
                return find_vm(Lookup(session.cluster, _LOOKUP_SECONDS), host.target).name
        except Failure as failure:
            if failure.code != "vm_not_found":
                raise
            return host.target.name


def _owner(host: GuestHost, given: object) -> str | None:
    """None only for a VM that the inventory plugin found, and that the host does not declare."""
    owner = str(host.variables.get("provision_owner") or "").strip()
    if owner and given and str(given) != owner:
        raise invalid_option(
            f"The task gives the owner {given}, but the provision_owner of {host.name} is {owner}.",
            fix="Leave owner out, or give name too.",
        )
    is_listed = not host.is_declared and host.listed and str(host.listed["vmid"]) == str(host.target.vmid)
    if not (owner or given or is_listed):
        raise invalid_option(
            f"The task gives neither name nor vmid, and {host.name} has no provision_owner to find its VM by.",
            fix="Set provision_owner in the inventory, or give name.",
        )
    return str(owner or given) if owner or given else None
