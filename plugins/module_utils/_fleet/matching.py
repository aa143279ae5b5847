"""Gives each of some VMs a node of its own, at the least cost in all. Pure."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence


def cheapest_matching(costs: Sequence[Mapping[str, int]]) -> tuple[dict[int, str], set[int]]:
    """`costs` has the nodes that each VM can take. Returns the nodes by position, and the VMs that have too few.

    The second is empty if all got a node. Otherwise those VMs can take fewer nodes, together, than there are of them.
    """
    holders: dict[str, int] = {}
    short: set[int] = set()
    for vm in range(len(costs)):
        price, came_from = _chains(vm, costs, holders)
        free = [node for node in price if node not in holders]
        if not free:
            short |= {vm, *(holders[node] for node in price)}
            continue
        node = min(free, key=lambda each: (price[each], each))
        while (previous := came_from[node]) is not None:
            holders[node], node = holders[previous], previous
        holders[node] = vm
    return {vm: node for node, vm in holders.items()}, short


def _chains(
    vm: int, costs: Sequence[Mapping[str, int]], holders: Mapping[str, int]
) -> tuple[dict[str, int], dict[str, str | None]]:
    """For each node, the cheapest way to fill it: `vm` takes a node, whose holder takes another, and so on."""
    price = dict(costs[vm])
    came_from: dict[str, str | None] = dict.fromkeys(price)
    queue = deque(node for node in price if node in holders)
    while queue:
        left = queue.popleft()
        options = costs[holders[left]]
        for node, cost in options.items():
            total = price[left] - options[left] + cost
            if node not in price or total < price[node]:
                price[node], came_from[node] = total, left
                queue += [node] if node in holders and node not in queue else []
    return price, came_from
