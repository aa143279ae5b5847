"""Holds an address that a VM is to take against the cluster's other guests. A VM that keeps its own costs nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import path
from .._pve.cluster import Cluster, Listed, same_name
from .._pve.guest.holdings import Holding, holdings_in, holdings_of
from .._pve.guest.knocking import refuse_twin
from .._pve.guest.lookup import config_at
from .._pve.guest.model import Vm
from .._pve.guest.owners import is_anothers, known_owner
from .._pve.guest.sight import sees_every_vm
from .._pve.session import Session
from .intents import Intent, announced
from .plan import VmPlan
from .roster import enrolled, is_for_a_host
from .steps import Clone

_SEPARATE = "If they are on separate networks, set check_address: false."


def check_addresses(session: Session, params: Params, before: Vm | None, outcome: VmPlan) -> None:
    cluster, final = session.cluster, outcome.vm
    for holding in _in_use(before) - _in_use(final):
        cluster.api.sharing.forget(_claim_of(holding))
    if final is None or params["check_address"] is False:
        return
    taken = taken_by(params, before, outcome)
    neighbours = Neighbours(cluster, announced(cluster.api.sharing) if taken else {})
    if before is None:
        neighbours.refuse_renamed(params, final, taken)
    if params["state"] != "stopped":
        for notice in neighbours.check(final, taken, boots=boots(params, before)):
            session.warn(notice)
    if before is None and not sees_every_vm(cluster):
        session.warn(
            f"{cluster.api.login.identity} cannot see every VM, so a new VM may be the twin of one that is not visible "
            "to it. To rule that out, grant VM.Audit on /vms."
        )
        refuse_twin(session.gateway, cluster.api.login.identity, final, neighbours.unexplained(taken))
    if params["state"] != "stopped":
        neighbours.claim(final, taken)


def taken_by(params: Params, before: Vm | None, outcome: VmPlan) -> list[Holding]:
    """The addresses that a plan gives to a VM, and those that come into use because it starts the VM."""
    final = outcome.vm
    if final is None or final.template or params["state"] == "template" or params["check_address"] is False:
        return []
    origin = before or next((step.source for step in outcome.steps if isinstance(step, Clone)), None)
    return sorted(holdings_of(final) - (_in_use(before) if final.running else holdings_of(origin)))


def boots(params: Params, before: Vm | None) -> bool:
    return not (before and before.running) or params["state"] == "restarted" or params["restart_if_pending"]


class Neighbours:
    def __init__(self, cluster: Cluster, intents: Mapping[str, Intent]) -> None:
        self._cluster = cluster
        self._intents = intents

    def check(self, vm: Vm, taken: Iterable[Holding], *, boots: bool) -> list[str]:
        """Returns warnings. A guest that is switched off may have handed its address to its successor."""
        notices = []
        for holding in taken:
            for guest, name, theirs in self._holders(vm, holding):
                if self._is_handing_over(guest, vm, theirs, boots) or self._is_apart(holding, vm.node, guest.node):
                    continue
                cause = f"{vm.name} is to have {holding}, which is the address of {name} on {guest.node}."
                if self._cluster.runs(guest):
                    fix = f"Give {vm.name} a free address, or stop {name} first. {_SEPARATE}"
                    raise Failure("duplicate_address", cause, fix=fix)
                notices.append(f"{cause} That guest is stopped, and needs another address before it starts.")
        return notices

    def refuse_renamed(self, params: Params, vm: Vm, taken: Iterable[Holding]) -> None:
        """For a host's new VM, whichever of the two runs. An orphan with its address is that host's VM, as a rule."""
        for holding in taken if is_for_a_host(params) else ():
            for guest, label, _theirs in self._holders(vm, holding):
                if any(each.vmid == guest.vmid for each in self._intents.values()):
                    continue
                old = self._config(guest)
                if old is None or known_owner(old) != params["owner"] or self._is_apart(holding, vm.node, guest.node):
                    continue
                if old.name.lower() not in enrolled(self._cluster.api.sharing, params.get("cluster")):
                    raise Failure(
                        "duplicate_address",
                        f"{vm.name} would be a new VM with {holding}, which is the address of {label}. That VM is "
                        f"{params['owner']}'s too, and no host has its name.",
                        fix=f"If the host was renamed, give it provision_renamed_from: {old.name}. Otherwise give it a "
                        f"free address, or prune {old.name} before you add it. {_SEPARATE}",
                    )

    def claim(self, vm: Vm, taken: Iterable[Holding]) -> None:
        """The hosts of a task all look before any of them has written its address."""
        for holding in taken:
            name, node = self._cluster.api.sharing.answer(_claim_of(holding), lambda: [vm.name, vm.node])
            if not same_name(name, vm.name) and not self._is_apart(holding, vm.node, node):
                raise Failure(
                    "duplicate_address",
                    f"{name} and {vm.name} are both to have {holding}.",
                    fix=f"Give each its own address. {_SEPARATE}",
                )

    def unexplained(self, taken: Iterable[Holding]) -> list[str]:
        """The addresses at which no guest that we can see would answer."""
        return [each.address for each in taken if not any(map(self._cluster.runs, self._index.get(each, ())))]

    @cached_property
    def _guests(self) -> dict[int, Listed]:
        return {guest.vmid: guest for guest in self._cluster.guests()}

    @cached_property
    def _holdings(self) -> dict[int, set[Holding]]:
        # An offline node must not hold up every new VM.
        outlines = self._cluster.outlines(list(self._guests.values()), certain=False)
        return {vmid: holdings_in(outline) for vmid, outline in outlines.items()}

    @cached_property
    def _index(self) -> dict[Holding, list[Listed]]:
        index: dict[Holding, list[Listed]] = {}
        for vmid, holdings in sorted(self._holdings.items()):
            for holding in holdings:
                index.setdefault(holding, []).append(self._guests[vmid])
        return index

    def _holders(self, vm: Vm, holding: Holding) -> Iterator[tuple[Listed, str, Holding]]:
        """Read again, since the index may be as old as the task."""
        for guest in (guest for guest in self._index.get(holding, ()) if guest.vmid != vm.vmid):
            for outline in self._cluster.outlines([guest], certain=False, live=True).values():
                config = outline["network"][0]
                name = config.get("name") or config.get("hostname") or ""
                # Another run has just made this very VM, which its creation finds out.
                is_namesake = vm.vmid is None and same_name(name, vm.name) and not guest.container
                if is_namesake and not ((other := self._config(guest)) and is_anothers(other, known_owner(vm))):
                    continue
                label = f"{name} ({'CT' if guest.container else 'VM'} {guest.vmid})".strip()
                yield from ((guest, label, theirs) for theirs in holdings_in(outline) if theirs == holding)

    def _config(self, guest: Listed) -> Vm | None:
        vms = [] if guest.container else [guest]
        return self._cluster.read_each(config_at, vms, certain=False, live=True).get(guest.vmid)

    def _is_handing_over(self, guest: Listed, taker: Vm, theirs: Holding, taker_boots: bool) -> bool:
        intents = self._intents.values() if taker.name.lower() in self._intents else ()
        return any(each.vmid == guest.vmid and each.gives_up(theirs, taker_boots=taker_boots) for each in intents)

    def _is_apart(self, holding: Holding, node: str, other: str) -> bool:
        """A bridge without a port is a network of its own on each node."""
        if node == other:
            return False
        bridges = self._cluster.api.get(path("nodes", node, "network"), type="any_bridge")
        plain = (each for each in bridges if each["iface"] == holding.bridge and each["type"] == "bridge")
        return any(each.get("bridge_ports") in (None, "", "none") for each in plain)


def _in_use(vm: Vm | None) -> set[Holding]:
    return holdings_of(vm) if vm and vm.running else set()


def _claim_of(holding: Holding) -> str:
    return f"claim of {holding}"
