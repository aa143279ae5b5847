"""Finding and reading VMs. The cluster's listing lags, so it may point at a VM but never rule one out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..api import Api, path
from ..cluster import ALL_TASKS, Cluster, Listed, same_name
from ..refusals import Refused
from . import agent
from .model import Vm
from .names import spelled_best
from .owners import is_anothers, is_settled, known_owner, meant_by

# Under these locks a VM is half made, half gone or between nodes. Under any other it can be read.
_IN_FLUX = ("clone", "create", "migrate", "destroyed", "rollback")


class Lookup:
    def __init__(self, cluster: Cluster, timeout: float) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._timeout = timeout

    def find(
        self,
        name: str | None,
        vmid: int | None,
        *,
        asks_agent: bool = False,
        is_rival: Callable[[Vm], bool] = lambda _vm: False,
        owner: str | None = None,
        adopts: bool = False,
        node: str | None = None,
    ) -> Vm | None:
        """The one VM that a task means, or None when it is certain that there is none.

        `asks_agent` says that the task will need the guest agent's interfaces anyway. A VM whose name differs in case
        only gives way to one with this very spelling, unless it `is_rival`. With `owner`, a name means another
        owner's VM only to one who `adopts` and finds no other. Of templates with one name, it means the one on `node`.
        """
        if vm := self._at_hint(name, vmid, asks_agent, owner):
            return vm
        if vmid is not None:
            return self.by_id(vmid)
        alike = self._alike(str(name), owner, certain=True, adopts=adopts)
        found = [vm for vm in alike if vm in spelled_best(str(name), alike) or is_rival(vm)]
        if all(vm.template for vm in found):
            found = [vm for vm in found if vm.node == node] or found
        if len(found) > 1:
            raise ambiguous(found, fix="Give vmid, or rename all but one.")
        return found[0] if found else None

    def by_id(self, vmid: int) -> Vm | None:
        listed = self._listed(vmid)
        if listed and listed.container:
            raise Failure("vmid_taken", f"The id {vmid} belongs to a container.", fix="Use another vmid, or none.")
        return self.read(listed) if listed else None

    def by_name(self, name: str, *, certain: bool = True, owner: str | None = None) -> list[Vm]:
        """With `certain`, an empty answer is proof; without, offline nodes and unfinished clones are passed over."""
        return spelled_best(name, self._alike(name, owner, certain=certain))

    def within_reach(self, name: str) -> list[Vm]:
        """Those on the nodes that are online, for a name that several may have."""
        guests = [guest for guest in self._cluster.guests() if not guest.container]
        pools = {guest.vmid: guest.pool for guest in guests}
        live = (replace(each, pool=pools.get(each.vmid)) for each in self._live(guests) if same_name(each.name, name))
        return spelled_best(name, self._named(name, live, None))

    def templates(self, question: str, search: Callable[[], list[Vm]], node: str | None) -> list[Vm]:
        """Those on `node`, or else all. A task searches once, and each host reads them where they were found."""
        searched: list[list[Vm]] = []

        def places() -> list[tuple[int | None, str, str, str | None]] | None:
            searched.append(search())
            return [(vm.vmid, vm.node, vm.name, vm.pool) for vm in searched[0] if vm.template] or None

        known = self._api.sharing.answer(question, places)
        if searched:
            return searched[0]
        with suppress(Refused):
            listed = [Listed(vmid, where, name, None, pool=pool) for vmid, where, name, pool in known]
            listed = [each for each in listed if each.node == node] or listed
            found = [self.read_config(each) for each in listed]
            if [vm.name for vm in found if vm.template and "lock" not in vm.config] == [each.name for each in listed]:
                return found
        self._api.sharing.forget(question)
        return search()

    def _alike(self, name: str, owner: str | None, *, certain: bool, adopts: bool = False) -> list[Vm]:
        def named(candidates: Iterable[Listed]) -> list[Vm]:
            return self._named(name, candidates, None if adopts else owner)

        guests = [guest for guest in self._cluster.guests() if not guest.container]
        listed = [guest for guest in guests if same_name(guest.name, name)]
        away = [guest for guest in listed if owner and len(listed) > 1 and not self._cluster.is_online(guest.node)]
        found = named(guest for guest in listed if guest not in away)
        settled = any(is_settled(vm, owner) for vm in found)
        unconfirmed = [guest for guest in guests if not settled or guest.name is None]
        seen = {vm.vmid for vm in found}
        pools = {guest.vmid: guest.pool for guest in guests}
        possible = (each for each in self._live(unconfirmed) if each.name is None or same_name(each.name, name))
        live = [replace(each, pool=pools.get(each.vmid)) for each in possible if each.vmid not in seen]
        found += named(guest for guest in live if same_name(guest.name, name))
        if certain and not any(is_settled(vm, owner) for vm in found):
            found += named(away)
        if (meant := meant_by(owner, found)) or not certain:
            return meant
        self._refuse_unknown(name, guests)
        # A clone has no name until its first disk is copied, and may be this VM, left by an interrupted run.
        nameless = [guest for guest in live if guest.name is None and guest.lock in _IN_FLUX]
        busy = {node for node in {guest.node for guest in nameless} if self._is_making_a_vm(node)}
        # Where we have no such task, it is someone else's, or it has its name by now.
        named_since = (guest for guest in self._live(each for each in nameless if each.node not in busy))
        unfinished = (each for each in nameless if each.node in busy)
        late = named([*unfinished, *(each for each in named_since if same_name(each.name, name))])
        return meant_by(owner, [*found, *late], adopts=adopts)

    def namesakes(self, vm: Vm, node: str | None = None) -> list[int]:
        """The ids of the other VMs that have this VM's name right now. If it has an owner, not those of another."""
        live = self._live(each for each in self._cluster.guests() if not each.container and node in (None, each.node))
        others = [guest for guest in live if same_name(guest.name, vm.name) and guest.vmid != vm.vmid]
        return sorted(guest.vmid for guest in others if not self._is_anothers(guest, known_owner(vm)))

    def read(self, listed: Listed) -> Vm | None:
        """The VM once it holds still, wherever it is by then. None if it is gone."""
        tell = self._api.waiting_for(f"the clone, move or removal of VM {listed.vmid} to end")
        denials = 0
        for _attempt in attempts(self._timeout, tell=tell):
            try:
                vm, status = self._api.together(
                    partial(self.read_config, listed), partial(self._api.get, f"{listed.path}/status/current")
                )
            except Refused as refused:
                moved = self._cluster.relocated(listed, refused)
                if moved is None or moved.container:
                    return None
                # After one denial, the id may have gone to a VM that we can see.
                if (denials := denials + (refused.code == "permission_denied")) > 1:
                    raise
                listed = moved
                continue
            if vm.config.get("lock") not in _IN_FLUX:
                return Vm.with_status(vm, status)
        raise Failure(
            "vm_locked",
            f"VM {listed.vmid} on {listed.node} is still being cloned, moved or removed after {self._timeout:g} s.",
            fix=f"Let its task finish, or raise timeout. If no task is running, run: qm unlock {listed.vmid}",
        )

    def _at_hint(self, name: str | None, vmid: int | None, asks_agent: bool, owner: str | None) -> Vm | None:
        """The VM, read live, if it is where the task's shared listing says. Anything else takes the long way."""
        listed = self._cluster.hint(name, vmid)
        if listed is None or (vmid is None and listed.name is None):
            return None
        with suppress(Refused):
            vm = self.read_config(listed)
            is_meant = vmid is not None or (same_name(vm.name, name) and is_settled(vm, owner))
            if vm.config.get("lock") in _IN_FLUX or not is_meant:
                return None
            return (asks_agent and self._with_agent(vm, listed)) or self._with_status(vm)
        return None

    def _with_agent(self, vm: Vm, listed: Listed) -> Vm | None:
        """An agent that answers proves that the VM runs. For Windows the exact uptime matters."""
        if not listed.uptime or not vm.has_agent or vm.windows:
            return None
        interfaces = agent.interfaces(self._api, vm)
        return None if interfaces is None else replace(vm, running=True, uptime=listed.uptime, interfaces=interfaces)

    def _with_status(self, vm: Vm) -> Vm:
        return vm.with_status(self._api.get(vm_path(vm, "status", "current")))

    def read_config(self, listed: Listed) -> Vm:
        # One request for the config, the digest and what is pending.
        entries: list[dict[str, Any]] = self._api.get(path("nodes", listed.node, "qemu", listed.vmid, "pending"))
        kept = (entry for entry in entries if not entry.get("delete"))
        waiting = [entry for entry in entries if "pending" in entry or entry.get("delete")]
        in_force = {entry["key"]: str(entry["value"]) if "value" in entry else None for entry in waiting}
        return Vm(
            vmid=listed.vmid,
            node=listed.node,
            config={entry["key"]: str(entry.get("pending", entry.get("value"))) for entry in kept},
            pending=tuple(sorted(in_force)),
            in_force=in_force,
            pool=listed.pool,
        )

    def _is_making_a_vm(self, node: str) -> bool:
        tasks = self._api.get(path("nodes", node, "tasks"), source="active", limit=ALL_TASKS)
        ours = (task for task in tasks if task["upid"].endswith(f":{self._api.login.identity}:"))
        return any(task["type"] in ("qmclone", "qmcreate") for task in ours)

    def _listed(self, vmid: int) -> Listed | None:
        return next((guest for guest in self._cluster.guests() if guest.vmid == vmid), None)

    def _named(self, name: str, candidates: Iterable[Listed], owner: str | None) -> list[Vm]:
        """It does not wait for another owner's VM to hold still."""
        wanted = (each for each in candidates if not (each.lock in _IN_FLUX and self._is_anothers(each, owner)))
        return [vm for vm in map(self.read, wanted) if vm and same_name(vm.name, name)]

    def _is_anothers(self, guest: Listed, owner: str | None) -> bool:
        with suppress(Refused):
            return owner is not None and is_anothers(config_at(self._api, guest.path), owner)
        return False

    def _live(self, guests: Iterable[Listed]) -> list[Listed]:
        return self._cluster.listed_on(sorted({guest.node for guest in guests}), self._cluster.vms_on)

    def _refuse_unknown(self, name: str, guests: list[Listed]) -> None:
        unknown = [guest for guest in guests if guest.name is None and not self._cluster.is_online(guest.node)]
        if unknown:
            ids = ", ".join(f"{guest.vmid} on {guest.node}" for guest in sorted(unknown, key=lambda each: each.vmid))
            raise Failure(
                "node_offline",
                f"No reachable VM is named {name}, but it may be one of those on an offline node: {ids}.",
                fix="Bring the node back, or give the VM's id.",
            )


def ambiguous(vms: list[Vm], *, fix: str) -> Failure:
    ids = ", ".join(sorted(f"{vm.vmid} on {vm.node}" for vm in vms))
    return Failure("vm_name_ambiguous", f"Several VMs are named {vms[0].name}: {ids}.", fix=fix)


def refuse_other_name(vm: Vm, name: str | None) -> None:
    if name is not None and not same_name(vm.name, name):
        raise Failure(
            "vmid_taken",
            f"The id {vm.vmid} belongs to a VM named {vm.name or 'nothing'}, not {name}.",
            fix="Correct vmid or name. The vm module renames a VM when rename is true, and an inventory's "
            "host when provision_renamed_from has the VM's name.",
            about=("vmid",),
        )


def vm_path(vm: Vm, *parts: object) -> str:
    return path("nodes", vm.node, "qemu", vm.vmid, *parts)


def config_at(api: Api, base: str) -> Vm:
    """For `Cluster.read_each`: the config alone, without waiting for a clone or a move to end."""
    config = {key: str(value) for key, value in api.get(f"{base}/config").items()}
    return Vm(int(base.rpartition("/")[2]), "", config)
