"""The pure placement of a fleet: as tables, and against trying every possibility."""

import itertools
import random
from collections import Counter

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.layout import Figures, Wish, lay_out
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.matching import cheapest_matching

EVEN = {"a": 100, "b": 100, "c": 100}


def wish(name, nodes="abc", memory=10, **more):
    return Wish(name, tuple(nodes), memory=memory, **more)


def member(name, nodes="abc", **more):
    return wish(name, nodes, spread="db", **more)


def case(name, wishes, nodes, memory=None, **figures):
    return pytest.param(wishes, Figures(EVEN if memory is None else memory, **figures), nodes, id=name)


DISK = {"takes": {"lvm": 30}}


@pytest.mark.parametrize(
    ("wishes", "figures", "nodes"),
    [
        case("each counts for the next", [wish("1"), wish("2"), wish("3")], "abc"),
        case("others' guests count", [wish("1"), wish("2")], "cc", committed={"a": 50, "b": 40}),
        case("own guests count", [wish("1", "a", at="a"), wish("2")], "ab"),
        case("by share", [wish("1")], "b", memory={"a": 100, "b": 400, "c": 100}, committed={"b": 20}),
        case("largest first", [wish("1", "ab", 50), wish("2", "ab", 50), wish("3", "ab", 100)], "bba"),
        case("least choice first", [wish("1", "ab"), wish("2", "a")], "ba"),
        case("full memory refuses nothing", [wish("1", memory=500)], "b", committed={"a": 2, "c": 1}),
        case("no rebalancing", [wish("1", at="a"), wish("2", at="a")], "aa", committed={"a": 900}),
        case("what leaves frees memory", [wish("1", "b", 90, at="a"), wish("2")], "ba", committed={"c": 5}),
        case(
            "storage fills up",
            [wish(name, "ab", **DISK) for name in "123"],
            "abb",
            committed={"b": 50},
            room={("lvm", "a"): 40, ("lvm", "b"): 90},
        ),
        case("a detour breaks a tie", [wish("1", detours=frozenset("ac"))], "b"),
        case("and no more", [wish("1", detours=frozenset("ac"))], "a", committed={"b": 1}),
        case("an awkward node is the last", [wish("1", awkward=frozenset("ac"))], "b", committed={"b": 200}),
        case("a spread beats load", [member("1", "ab"), member("2", "ab", memory=5)], "ab", committed={"b": 90}),
        case("not greedy", [member("1", "ab"), member("2", "bc"), member("3", "a")], "bca"),
        case("a new member gives way", [member("1", "ab"), member("2", "ab", at="a")], "ba"),
        case("unless it cannot", [member("1", "a"), member("2", "ab", at="a")], "ab"),
        case("the easier moves", [member("1", "ab", at="a", effort=2), member("2", "ab", at="a")], "ab"),
        case("the smaller moves", [member("1", "ab", at="a", memory=20), member("2", "ab", at="a")], "ab"),
        case(
            "two moves that work beat one that may not",
            [member("1", "ac", at="a", awkward=frozenset("c")), member("2", "ab", at="a"), member("3", "bc", at="b")],
            "abc",
        ),
        case("two spreads", [member("1", "a"), wish("2", "a", spread="web"), wish("db", "a")], "aaa"),
    ],
)
def test_a_fleet_gets_its_nodes(wishes, figures, nodes):
    layout = lay_out(wishes, figures)
    assert ("".join(layout.nodes[each.name] for each in wishes), layout.short) == (nodes, [])


def test_a_spread_that_cannot_be_met_names_those_at_fault_and_moves_nothing():
    wishes = [member("1", "ab", at="a"), member("2", "ab", at="a"), member("3", "ab"), member("4", "c")]
    layout = lay_out(wishes, Figures(EVEN, committed={"b": 90}))
    assert (layout.short, layout.nodes) == ([("1", "2", "3")], {"1": "a", "2": "a", "3": "b", "4": "c"})


def test_without_load_the_order_of_the_nodes_decides():
    assert lay_out([wish("1", "cab")], Figures(EVEN, committed={"c": 50}), by_load=False).nodes == {"1": "c"}


def apart(options):
    return [nodes for nodes in itertools.product(*options) if len(set(nodes)) == len(nodes)]


def test_a_matching_is_the_cheapest_there_is():
    draw = random.Random(1)
    for _round in range(400):
        costs = [{node: draw.randrange(20) for node in draw.sample("abcde", draw.randint(1, 5))} for _vm in range(4)]
        picks, short = cheapest_matching(costs)
        totals = [sum(map(dict.get, costs, nodes)) for nodes in apart(costs)]
        if totals:
            assert (short, sum(costs[vm][picks[vm]] for vm in range(4))) == (set(), min(totals)), costs
        else:
            assert len({node for vm in short for node in costs[vm]}) < len(short), costs


def random_spread(draw):
    for name in "12345"[: draw.randint(1, 5)]:
        nodes = draw.sample("abcde", draw.randint(1, 5))
        at = draw.choice([None, *"aabc"])
        awkward = frozenset(nodes) if draw.random() < 0.3 else frozenset()
        yield member(name, nodes, memory=draw.randrange(80), at=at, effort=draw.randrange(3), awkward=awkward)


def random_figures(draw):
    return Figures({node: draw.randint(50, 200) for node in "abcde"}, {node: draw.randrange(150) for node in "abcde"})


def movers(wishes, nodes):
    return [each for each, node in zip(wishes, nodes, strict=True) if each.at not in (None, node)]


def test_a_spread_is_met_whenever_it_can_be_with_the_fewest_moves_and_then_rests():
    draw, seen = random.Random(2), Counter()
    for _round in range(600):
        wishes, figures = list(random_spread(draw)), random_figures(draw)
        layout, possible = lay_out(wishes, figures), apart([each.nodes for each in wishes])
        nodes = tuple(layout.nodes[each.name] for each in wishes)
        assert layout == lay_out(wishes[::-1], figures)
        assert bool(layout.short) != bool(possible), wishes
        seen[len(movers(wishes, nodes)) if possible else "unmet"] += 1
        if not possible:
            continue
        prices = {
            each: (sum(bool(vm.awkward) for vm in movers(wishes, each)), len(movers(wishes, each))) for each in possible
        }
        assert prices[nodes] == min(prices.values()), wishes
        under_other_load = lay_out(wishes, random_figures(draw)).nodes
        assert movers(wishes, [under_other_load[each.name] for each in wishes]) == movers(wishes, nodes)
        placed = [member(each.name, each.nodes, at=layout.nodes[each.name]) for each in wishes]
        assert lay_out(placed, random_figures(draw)) == layout
    assert min(seen[kind] for kind in (0, 1, 2, "unmet")) > 10, seen
