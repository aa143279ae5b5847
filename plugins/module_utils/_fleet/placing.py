"""Places VMs together: reads what the pure layout needs, and only if some VM has no node yet or must leave its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._core.errors import Failure
from .._core.options import Params
from .._pve.capacity import committed_memory, free_space
from .._pve.guest.model import Vm
from .._pve.session import Session
from .._vm.fitness import Fitness, MayMigrate, Prospects, has_local_disks, no_node_fits
from .._vm.footprint import mapped_devices, memory_of
from .._vm.placement import by_lot, node_sizes
from .checks.needs import room_for
from .entrants import Entrant, Pick
from .layout import Figures, Layout, Wish, lay_out
from .spreads import is_at_rest, nodes_taken, spread_unmet

_TRIALS_AT_ONCE = 16


class Placer:
    """Without `by_load` it draws lots, for forks that each place a few VMs and all see the same figures."""

    def __init__(self, session: Session, may_migrate: MayMigrate | None = None, *, by_load: bool = True) -> None:
        self._session = session
        self._cluster = session.cluster
        self._fitness = Fitness(session.cluster, may_migrate)
        self._by_load = by_load

    def place(self, entrants: Sequence[Entrant]) -> list[Pick]:
        """In their order. The members that an entrant's options name count where they are."""
        named = {f"{each.label} {position}": each for position, each in enumerate(entrants)}
        taken = self._contested(entrants)
        open_ = {key: each for key, each in named.items() if each.spread in taken or each.needs_a_node}
        if not any(each.spread in taken or not each.params["node"] for each in open_.values()):
            return [Pick() for _each in entrants]
        prospects: dict[str, Prospects] = {}
        picks: dict[str, Pick] = {}
        for key, each in open_.items():
            try:
                prospects[key] = self._prospects(each, taken.get(each.spread, {}))
            except Failure as failure:
                picks[key] = Pick(failure=failure)
        layout = self._workable_layout(named, prospects)
        for key, found in prospects.items():
            picks[key] = Pick(layout.nodes[key]) if found.nodes else _without_a_node(named[key], found)
        for keys in layout.short:
            unmet = spread_unmet([(named[key], prospects[key]) for key in keys])
            picks |= {key: replace(picks[key], failure=unmet) for key in keys}
        return [picks.get(key, Pick()) for key in named]

    def _workable_layout(self, named: Mapping[str, Entrant], prospects: dict[str, Prospects]) -> Layout:
        """Only the moves that are picked get the migration's own check. One that fails it leaves `prospects`."""
        tried: set[tuple[str, str]] = set()
        while True:
            wishes = {key: self._wish(key, named[key], each) for key, each in prospects.items() if each.nodes}
            others = (
                _resting(key, each.params, each.vm) for key, each in named.items() if each.vm and key not in wishes
            )
            layout = lay_out([*wishes.values(), *others], self._figures(named.values(), wishes), by_load=self._by_load)
            free = (key for key, wish in wishes.items() if wish.at and not named[key].params["node"])
            moves = sorted({(key, layout.nodes[key]) for key in free if layout.nodes[key] != wishes[key].at} - tried)
            tried.update(moves)
            with ThreadPoolExecutor(_TRIALS_AT_ONCE) as threads:
                refusals = list(threads.map(lambda move: named[move[0]].refusal(move[1]), moves))
            if not any(refusals):
                return layout
            for (key, node), refusal in zip(moves, refusals, strict=True):
                if refusal:
                    reason = f"is out of reach ({refusal.cause.partition(': ')[2].rstrip('.')})"
                    prospects[key] = prospects[key].without({node: reason}, refusal.fix)

    def _contested(self, entrants: Sequence[Entrant]) -> dict[str | None, dict[str, str]]:
        """For each spread that has something to decide, the nodes that members outside have, with their names."""
        spreads: dict[str, list[Entrant]] = {}
        for each in entrants:
            spreads.setdefault(each.spread or "", []).append(each)
        return {
            spread: nodes_taken(self._session, members[0])
            for spread, members in spreads.items()
            if spread and not is_at_rest(self._cluster, members)
        }

    def _prospects(self, entrant: Entrant, taken: Mapping[str, str]) -> Prospects:
        params, vm = entrant.params, entrant.vm
        found = self._fitness.of_existing(params, vm) if vm else self._fitness.of_new(params, entrant.sources())
        if pinned := params["node"]:
            others = (node for node in self._cluster.nodes if node != pinned)
            found = replace(found, nodes=(pinned,), unfit=dict.fromkeys(others, "is not the one in the option node"))
        held = {node: f"has {taken[node]}, which this run does not move" for node in found.nodes if node in taken}
        return replace(found.without(held), held=tuple(held))

    def _wish(self, key: str, entrant: Entrant, prospects: Prospects) -> Wish:
        vm, final = entrant.vm, prospects.final
        takes = Counter(map(_device, mapped_devices(final)))
        for room in room_for([], final):
            takes[room.storage] += room.size
        return Wish(
            name=key,
            nodes=prospects.nodes if self._by_load else tuple(by_lot(self._cluster, entrant.params, prospects)),
            at=vm.node if vm else None,
            spread=entrant.spread,
            memory=memory_of(entrant.params, final),
            takes=takes,
            effort=2 * vm.running + has_local_disks(self._cluster, vm) if vm else 0,
            awkward=prospects.awkward,
            detours=prospects.detours,
        )

    def _figures(self, entrants: Iterable[Entrant], wishes: Mapping[str, Wish]) -> Figures:
        vms = [each.vm for each in entrants if each.vm]
        things = {thing for wish in wishes.values() for thing in wish.takes}
        room = {**free_space(self._cluster), **self._free_devices(vms, things)}
        return Figures(node_sizes(self._cluster), committed_memory(self._cluster, {vm.vmid for vm in vms}), room)

    def _free_devices(self, vms: Sequence[Vm], things: set[str]) -> dict[tuple[str, str], int]:
        """No listing tells which devices other guests have."""
        kinds = [kind for kind in ("pci", "usb") if any(thing.startswith(f"{kind}/") for thing in things)]
        used = Counter((_device(each), vm.node) for vm in (vms if kinds else ()) for each in mapped_devices(vm))
        return {
            (_device((kind, name)), node): count - used[_device((kind, name)), node]
            for kind in kinds
            for name, mapping in self._fitness.mappings(kind).items()
            for node, count in ({} if mapping.is_divisible else mapping.devices).items()
        }


def _without_a_node(entrant: Entrant, prospects: Prospects) -> Pick:
    """The problem can be ignored, so the VM gets a node for that case if there is any."""
    at = entrant.vm.node if entrant.vm else None
    if not prospects.held:
        return Pick(at, no_node_fits(prospects))
    return Pick(at if at in prospects.held else prospects.held[0], spread_unmet([(entrant, prospects)]))


def _device(mapped: tuple[str, str]) -> str:
    """No storage has such a name."""
    return "/".join(mapped)


def _resting(key: str, params: Params, vm: Vm) -> Wish:
    return Wish(key, (vm.node,), vm.node, memory=memory_of(params, vm))
