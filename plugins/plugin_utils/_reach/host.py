"""What a connection knows of its host before it asks the cluster anything."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_interface
from typing import Any

from ansible.utils.display import Display

from ...module_utils._core.errors import Failure
from ...module_utils._core.settings import SETTINGS, resolve_settings, variable_name
from ...module_utils._core.ssh_settings import ROUTE_SETTINGS
from ...module_utils._core.validation import plain
from ...module_utils._scout.target import AddressWish, Target
from .._controller.host_variables import HostVariables
from .._controller.layers import layer_names, merge_layers
from .._controller.listed import VM_VARIABLE, source_of
from .._controller.running_task import running_task
from .._controller.target import parse_target
from .._controller.variables import Sources, delegate_of, is_with_the_delegate, with_variables

_SETTINGS = tuple(setting.name for setting in SETTINGS)
_RECORDS = (VM_VARIABLE, "proxmox_vmid")


@dataclass(frozen=True)
class GuestHost:
    name: str
    variables: HostVariables = field(repr=False)
    # Ansible fills gaps among `variables` with its defaults, such as the host's name for its address.
    written: frozenset[str] = field(repr=False)
    layers: tuple[str, ...]

    def has(self, *names: str) -> bool:
        return any(name in self.written and self.variables[name] not in (None, "") for name in names)

    def declared(self, *keys: str, within: str | None = None) -> dict[str, Any]:
        """Those keys of provision_vm, or of one of its sections, with the layers merged."""

        def pick(layer: Any) -> Any:
            return _only(layer, keys) if within is None else _only(layer, (within,), keys)

        parts = {name: self.variables.part(name, pick) for name in self.layers}
        if all(part is None for part in parts.values()):
            return {}
        merged = merge_layers(parts).options
        return merged if within is None else merged.get(within) or {}

    @cached_property
    def is_declared(self) -> bool:
        return any(self.variables.part(name, lambda layer: _only(layer, ())) is not None for name in self.layers)

    @cached_property
    def listed(self) -> Mapping[str, Any]:
        record = self.variables.part(VM_VARIABLE, _of_the_listing) if VM_VARIABLE in self.variables else None
        return record if isinstance(record, Mapping) and record.get("vmid") else {}

    @property
    def is_listed_as_anothers(self) -> bool:
        owner = self.variables.get("provision_owner")
        return bool(owner) and self.listed.get("owner") not in (None, str(owner))

    @property
    def is_handed_over(self) -> bool:
        return bool(self.variables.get("__provision_handed_over"))

    def is_a_guest(self, *, has_address: bool) -> bool:
        try:
            is_declared = self.is_declared and self._declared is not None
        except Failure as failure:
            # A run without the API has no use for the declaration, and may lack what it is made of.
            if "api_host" not in resolve_settings({}, self.variables, os.environ):
                return False
            if not has_address:
                raise
            Display().warning(f"{self.name} is reached as its inventory says, with no pin. {failure.cause}")
            return False
        if is_declared and has_address and self.is_listed_as_anothers:
            raise Failure(
                "vm_not_owned",
                f"The inventory plugin gave {self.name} the address of a VM that belongs to {self.listed['owner']}.",
                fix="Limit the plugin to this owner's VMs, or leave it out.",
            )
        # Other collections' inventories set proxmox_vmid too, also for containers.
        return is_declared or bool(self.listed) or (self.has("proxmox_vmid") and not has_address)

    @cached_property
    def target(self) -> Target:
        return parse_target(self.name, self.variables, self._declared if self.is_declared else None)

    @property
    def wish(self) -> AddressWish:
        declared = self.declared("nics", "wait_for_address")
        return AddressWish(list(_static_addresses(declared.get("nics"))), str(declared.get("wait_for_address")))

    def tell(self, line: str) -> None:
        Display().display(f"[{self.name}] {line}")

    @cached_property
    def own_settings(self) -> dict[str, Any]:
        return dict(plain(resolve_settings(self._declared, self.variables, os.environ)))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The environment may lead to another cluster than the one that listed the host."""
        source = source_of(self.name)
        if source is None or self._declared.get("api_host") or self.has(variable_name("api_host")):
            return self.own_settings
        return {name: source[name] for name in _SETTINGS if source.get(name) is not None}

    @property
    def declared_route(self) -> dict[str, Any]:
        """What provision_vm says of the way to its cluster. Behind another bastion, its address is another guest's."""
        with suppress(Failure):
            return {each.name: value for each in ROUTE_SETTINGS if (value := self._declared.get(each.name)) is not None}
        return {}

    @property
    def has_api(self) -> bool:
        return "api_host" in self.settings and bool({"api_token_id", "api_password"} & set(self.settings))

    @cached_property
    def _declared(self) -> dict[str, Any]:
        return self.declared("name", "vmid", "node", *_SETTINGS)


def may_be_a_guest(variables: Mapping[str, Any]) -> bool:
    """Cheap, since every task of every host comes by here."""
    return any(name in variables for name in _RECORDS) or bool(layer_names(variables))


def host_of(templar: Any, *, delegates: bool) -> GuestHost:
    """`templar` has the connection's variables, without a guest's facts."""
    running = running_task()
    sources, host = Sources(running.manager), running.host
    is_delegate = delegates and is_with_the_delegate(running)
    if is_delegate and (host := delegate_of(running)) is None:
        # It has the variables of the group all, without being one of its members.
        return GuestHost(running.task.delegate_to, HostVariables(templar), frozenset(), ())
    written = sources.get_vars(host, **running.scope)
    # A play's provision_vm is about the play's hosts.
    layers = layer_names(sources.get_vars(host) if is_delegate else written)
    variables = {**templar.available_variables, "inventory_hostname": host.name}
    return GuestHost(host.name, HostVariables(with_variables(templar, variables)), frozenset(written), tuple(layers))


def _static_addresses(nics: object) -> Iterator[str]:
    for nic in nics if isinstance(nics, list) else ():
        for key in ("ip", "ip6"):
            with suppress(AttributeError, ValueError):
                yield str(ip_interface(str(nic.get(key))).ip)


def _only(value: Any, keys: tuple[str, ...], below: tuple[str, ...] | None = None) -> Any:
    """What is one template as a whole has to be worked out as a whole."""
    if not isinstance(value, Mapping):
        return value
    return {key: value[key] if below is None else _only(value[key], below) for key in keys if key in value}


def _of_the_listing(record: Any) -> Any:
    return _only(record, ("vmid", "cloud_init_user", "owner"))
