"""Which settings lead to one cluster, and what it is called."""

from itertools import permutations

import pytest

from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.clusters.roll_call import RollCall
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.clusters.ways import (
    ClusterIdentity,
    misnamed,
    names_of,
    sort_out,
    way_of,
)
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.conclusion import conclude
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.sites import site_key

ONE = ClusterIdentity("aa", ("pve1", "pve2"), ("10.0.0.1", "10.0.0.2"))
OTHER = ClusterIdentity("bb", ONE.nodes, ONE.addresses)
CLONE = ClusterIdentity(ONE.authority, ONE.nodes, ("10.1.0.1", "10.1.0.2"))
UNAUDITED = ClusterIdentity(ONE.authority, ONE.nodes)
SPLIT_OFF = ClusterIdentity(ONE.authority, ("pve3",))


def at(api_host, bastion=None, *, says=None, name="", **more):
    return way_of({"api_host": api_host, "bastion": bastion, **more}, name), says


def told_apart(entries):
    identities = {way: identity for way, identity in entries if identity}
    clusters = sort_out([way for way, _identity in entries], identities)
    return sorted(names_of(clusters)), [failure.cause for failure in misnamed(clusters, identities)]


CASES = {
    "another spelling": ([at("pve1"), at("https://PVE1:8006/"), at("pve1", "none", api_port="8006")], ["pve1"]),
    "another login": ([at("pve1", "ops@jump"), at("pve1", {"host": "jump", "port": 22, "password": "x"})], ["pve1"]),
    "lists in any order": ([at(["pve2", "pve1"], "j1|j2"), at("pve1,pve2", "j2|j1")], ["pve1"]),
    "lists that overlap": ([at("pve1"), at("pve3"), at("pve3,pve1")], ["pve1"]),
    "other addresses": ([at("pve1", "jump"), at("pve1:443", "jump")], ["pve1", "pve1:443"]),
    "other bastions": ([at("pve1", "ops@fra"), at("pve1", "ams:2222")], ["pve1 via ams:2222", "pve1 via fra"]),
    "other last hops": ([at("pve1", "hub,fra"), at("pve1", "hub,ams")], ["pve1 via hub,ams", "pve1 via hub,fra"]),
    "a proxy": ([at("pve1"), at("pve1", socks_proxy="socks5://me:secret@hub:1080")], ["pve1", "pve1 via hub:1080"]),
    "other SSH configs": ([at("pve1", ssh_config="a"), at("pve1", ssh_config="b")], ["pve1 with a", "pve1 with b"]),
    "the same answer": ([at("a", "j1", says=ONE), at("b", "j2", says=ONE)], ["a"]),
    "other answers": ([at("10.0.0.1", says=ONE), at("10.0.0.2", says=OTHER)], ["10.0.0.1", "10.0.0.2"]),
    "a clone elsewhere": ([at("a", says=ONE), at("b", says=CLONE)], ["a", "b"]),
    "a user who sees no addresses": ([at("a", says=ONE), at("b", says=UNAUDITED)], ["a"]),
    "bastions that overlap": ([at("pve1", "j1"), at("pve1", "j2"), at("pve1", "j2|j1")], ["pve1"]),
    "a node that has left": ([at("a", says=ONE), at("b", says=SPLIT_OFF)], ["a", "b"]),
    "a node's address": ([at("vip", says=ONE), at("10.0.0.2")], ["10.0.0.2"]),
    "that address elsewhere": ([at("vip", "fra", says=ONE), at("10.0.0.2", "ams")], ["10.0.0.2", "vip"]),
    "a node's name": ([at("pve1.fra", says=ONE), at("pve2.fra"), at("pve2.ams")], ["pve1.fra", "pve2.ams"]),
    "one name": ([at("a", name="fra"), at("b", name="fra"), at("a", "jump")], ["a", "fra"]),
    "a name for some hosts": ([at("pve1"), at("pve1", name="fra")], ["fra"]),
    "a named copy": ([at("a", "j1", says=ONE, name="live"), at("a", "j2", says=ONE, name="dr")], ["dr", "live"]),
    "a name that is another's address": ([at("a", name="b"), at("b")], ["b #1", "b #2"]),
}


@pytest.mark.parametrize(("entries", "names"), CASES.values(), ids=CASES)
def test_clusters_and_their_names_in_any_order(entries, names):
    for order in permutations(entries):
        assert told_apart(order) == (names, [])


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([at("pve1", name="ams"), at("pve1", name="fra")], "is ams for some hosts and fra for others"),
        ([at("pve1", says=ONE, name="ams"), at("pve2", name="fra")], "lead to the one cluster at pve1"),
        ([at("a", says=ONE, name="fra"), at("b", says=OTHER, name="fra")], "of different clusters: a and b"),
    ],
    ids=["the same settings", "another node", "one name for two"],
)
def test_a_name_that_contradicts_the_settings_is_refused(entries, words):
    [cause] = told_apart(entries)[1]
    assert words in cause


@pytest.mark.parametrize("settings", [{}, {"api_host": "a b"}, {"api_host": "a", "bastion": "ops:secret@jump"}])
def test_settings_that_lead_nowhere_give_no_name(settings):
    assert way_of(settings) is None


def test_hosts_whose_lists_differ_only_in_order_are_planned_together():
    keys = [site_key("x", {"api_host": hosts}, RollCall()) for hosts in (["a", "b"], "b,a:8006", "a,c")]
    assert keys[0] == keys[1] != keys[2]


def test_the_whole_digest_has_the_clusters_and_a_vms_own_does_not():
    """The names can change with the limit, under which a VM's digest has to hold."""
    findings, hosts = {"problems": [], "notices": []}, {"x": None, "y": None}
    plans = [
        conclude(hosts, {}, [], [], findings, clusters=dict(zip(hosts, names, strict=False)))
        for names in ("ab", "ba", "")
    ]
    assert len({each["digest"] for each in plans}) == 3
    assert len({each["vms"][0]["digest"] for each in plans}) == 1
