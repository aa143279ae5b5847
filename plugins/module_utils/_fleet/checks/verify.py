"""Holds needs against the cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from ..._core.errors import Failure
from ..._pve.session import Session
from ..._pve.snippets.store import Place
from ..._vm.checks import check_steps, missing_bridge
from ..._vm.seed.files import SeedFiles
from ..._vm.seed.iso import build_iso
from ..._vm.steps import Configure, GrowDisk, JoinPool, VmStep
from ..declared import Declared
from ..findings import Findings
from ..view import Memory
from .needs import Bridge, Grant, IsoLibrary, Medium, Need, Pool, Root, Snippets, Store, sight_of
from .rights import Lack, Rights

_CHECKS = {
    Root: "privileges",
    Bridge: "bridges",
    Pool: "pools",
    Store: "storages",
    Medium: "storages",
    Snippets: "ssh",
    IsoLibrary: "libraries",
}


@dataclass(frozen=True)
class Unmet:
    check: str
    failure: Failure


class Verifier:
    def __init__(self, session: Session, rights: Rights, findings: Findings) -> None:
        self._session = session
        self._cluster = session.cluster
        self.rights = rights
        self._findings = findings
        self._verdicts = Memory()
        self._lacks: dict[Lack, list[str]] = {}

    def unmet(self, needs: Iterable[Need], vmid: int | None, pool: str | None) -> list[Unmet | Lack]:
        found: list[Unmet | Lack] = []
        for need in dict.fromkeys(needs):
            if isinstance(need, Grant):
                found += filter(None, [self.rights.lack(need, vmid, pool)])
            else:
                found += self._verdict(need)
        return found

    def to_place(self) -> list[Lack]:
        """What picking a node by its load takes."""
        online = self._cluster.online_nodes
        lack = self.rights.lack(Grant(f"/nodes/{online[0]}", ("Sys.Audit",), fatal=False))
        return [replace(lack, path="/nodes")] if lack and len(online) > 1 else []

    def record(self, vm: Declared, unmet: Iterable[Unmet | Lack]) -> None:
        for each in unmet:
            if isinstance(each, Lack):
                self._lacks.setdefault(each, []).append(vm.label)
            else:
                self._findings.add(each.check, vm.explained(each.failure), vm.label)

    def finish(self) -> None:
        """Report the privileges, but for those that granting another would make needless."""
        self._findings.ran.add("privileges")
        lacks = [lack for lack in self._lacks if not any(_covers(other, lack) for other in self._lacks)]
        for lack in lacks:
            failure = self.rights.denial(lack, lacks)
            self._findings.add("privileges", failure, *self._lacks[lack], fatal=lack.fatal)

    def _verdict(self, need: Need) -> list[Unmet | Lack]:
        return self._verdicts.recall(need, lambda: list(self._judge(need)))

    def _judge(self, need: Need) -> Iterator[Unmet | Lack]:
        check, sight = _CHECKS[type(need)], sight_of(need)
        blocked = self.unmet([sight] if sight else [], None, None)
        if isinstance(need, Snippets):
            blocked = self._verdict(Store(need.storage, "snippets", need.node))
        if isinstance(need, Bridge) and blocked and self._is_listed(need):
            blocked = []  # A right on one of its VLANs shows a bridge too.
        if blocked or (isinstance(need, (Medium, Snippets)) and not self._cluster.is_online(need.node)):
            self._findings.skipped.add(check)
            yield from blocked
            return
        self._findings.ran.add(check)
        try:
            self._probe(need)
        except Failure as failure:
            yield Unmet(check, failure)

    def _is_listed(self, need: Bridge) -> bool:
        with suppress(Failure):
            self._check_bridge(need)
            return True
        return False

    def _probe(self, need: Need) -> None:
        cluster = self._cluster
        match need:
            case Root() if self.rights.identity != "root@pam":
                raise Failure(
                    "root_required",
                    f"Only root@pam may set {need.what}, and no token may, not even root's.",
                    fix="Leave it out, or log in with api_user: root@pam and api_password.",
                )
            case Store():
                # The cause names no node unless the node is the reason, so that a fleet gets it once.
                cluster.require_storage(need.name, need.content, None)
                cluster.require_storage(need.name, need.content, need.node if need.node in cluster.nodes else None)
            case Snippets():
                place = Place(cluster.storages[need.storage], need.node)
                self._session.snippets.check_writable(place)
                if need.files:
                    self._session.snippets.check_room(place, [1] * need.files)
            case IsoLibrary():
                build_iso("", {})
            case Pool():
                self._check("", JoinPool(None, need.name))
            case Medium():
                grows = [GrowDisk(need.slot, None, need.size)] if need.size else []
                self._check(need.node, Configure((), {need.slot: (None, need.value)}), *grows)
            case Bridge() if not self._is_listed(need):
                self._refuse_unknown(need.name)
                self._check_bridge(need)

    def _refuse_unknown(self, bridge: str) -> None:
        """The cause names no node unless the node is the reason, so that a fleet gets it once."""
        cluster = self._cluster
        visible = sorted({each for node in cluster.online_nodes for each in cluster.bridges(node)})
        if bridge not in visible:
            raise missing_bridge(cluster, bridge, "The cluster", visible)

    def _check_bridge(self, need: Bridge) -> None:
        """For a VM whose node is at fault, it is enough that some node has the bridge."""
        cluster, node = self._cluster, need.node
        if not cluster.is_online(node):
            online = cluster.online_nodes
            node = next((each for each in online if need.name in cluster.bridges(each)), online[0])
        self._check(node, Configure((), {"net0": (None, f"virtio,bridge={need.name}")}))

    def _check(self, node: str, *steps: VmStep) -> None:
        check_steps(self._cluster, SeedFiles(self._cluster, self._session.snippets, {"cloud_init": None}), steps, node)


def _covers(other: Lack, lack: Lack) -> bool:
    if other == lack or other.path != lack.path or other.fatal < lack.fatal:
        return False
    if other.any_of == lack.any_of:
        return (other.fatal, lack.purpose) > (lack.fatal, other.purpose)
    return set(other.any_of) < set(lack.any_of)
