"""The HA rules that a host's spread group and nodes become."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from ansible_collections.drawbridge.proxmox.plugins.module_utils._roll.options import provisioning, restarting
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.prune.guards import refuse_plan
from support.fleet import applied, planned
from support.ha import HA, at_rest, host, member, members, prefer, resources, rules, steps_of, tasks
from support.modules import both_versions, call, guests, in_this_process, vm, writes
from support.placement import load, nodes

pytestmark = in_this_process


@pytest.fixture(autouse=True)
def prompt_manager(pve):
    pve.cluster.set_timing(ha=0.02)


def test_members_that_are_made_at_the_same_time_end_in_one_rule(pve):
    fleet = [member(number) for number in (1, 2, 3)]
    entries = planned(pve, fleet)["plan"]["vms"]
    assert [(step["kind"], step["privileges"]) for step in entries[0]["steps"][-2:]] == [
        (kind, ["Sys.Audit", "Sys.Console"]) for kind in ("add_to_ha", "join_ha_rule")
    ]
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda options, entry: applied(pve, options, entry), fleet, entries))
    assert [each.get("msg") for each in results] == [None] * 3
    ((name, rule),) = rules(pve).items()
    assert (name, rule["affinity"]) == ("drawbridge-v1-spread-db-027c6ce0", "negative")
    assert (rule["resources"], steps_of(pve, fleet)) == ("vm:101,vm:102,vm:103", [[], [], []])


@pytest.mark.parametrize("leaving", [{"spread": None}, {"spread": "web"}, {"ha": False}, {"state": "absent"}])
def test_a_rule_exists_while_it_has_two_members(pve, leaving):
    host(pve, member(1))
    assert (members(pve), steps_of(pve, [member(1)])) == ([], [[]])
    host(pve, member(2))
    assert members(pve) == ["vm:101,vm:102"]
    assert not vm(pve, name="db2", ha=True)["changed"]
    host(pve, member(2, **leaving))
    assert (members(pve), steps_of(pve, [member(1), member(2, **leaving)])) == ([], [[], []])


@both_versions
def test_a_host_without_ha_leaves_the_rules_that_it_no_longer_asks_for_but_not_in_a_roll(pve):
    options = member(1, nodes=["pve1", "pve2"], state="started", state_is_default=False, agent=False)
    host(pve, member(2))
    host(pve, options)
    at_rest(pve)
    before, options = members(pve), options | {"ha": None}
    assert steps_of(pve, [options]) == [[]]
    options |= {"spread": None, "nodes": None}
    for stage in (restarting, provisioning):
        assert call(PROVISION, pve.env, check=True, **stage(options) | {"wait_for_address": None})["steps"] == []
    assert steps_of(pve, [options]) == [["leave_ha_rule"] * len(before)]
    host(pve, options)
    assert (members(pve), sorted(resources(pve)), steps_of(pve, [options])) == ([], ["vm:101", "vm:102"], [[]])


def test_ha_is_not_read_for_a_host_that_it_does_not_manage(pve):
    options = member(1, ha=None, state_is_default=False)
    host(pve, options)
    assert steps_of(pve, [options]) == [[]]
    assert not [each for each in pve.requests() if each["path"].startswith(HA)]


def test_other_owners_and_the_users_own_rules_and_comments_are_left_alone(pve):
    fleet = [member(1), member(2), *(member(n, name=f"x{n}", vmid=200 + n, owner="other") for n in (1, 2))]
    for options in fleet:
        host(pve, options, spread=None)
    pve.cluster.call("PUT", f"{HA}/resources/vm:101", comment="ask  Kim")
    own = {"rule": "db", "type": "resource-affinity", "affinity": "negative", "resources": "vm:101,vm:202"}
    pve.cluster.call("POST", f"{HA}/rules", **own)
    for options in fleet:
        host(pve, options)
    assert members(pve) == ["vm:101,vm:102", "vm:101,vm:202", "vm:201,vm:202"]
    host(pve, member(1, spread=None))
    assert (members(pve), resources(pve)["vm:101"]["comment"]) == (["vm:101,vm:202", "vm:201,vm:202"], "ask  Kim")


def test_a_rule_that_was_deleted_is_made_again_and_one_that_was_disabled_stays_so(pve):
    host(pve, member(1))
    host(pve, member(2))
    (name,) = rules(pve)
    pve.cluster.call("DELETE", f"{HA}/rules/{name}")
    assert steps_of(pve, [member(1), member(2)]) == [["join_ha_rule"]] * 2
    host(pve, member(1))
    pve.cluster.call("PUT", f"{HA}/rules/{name}", type="resource-affinity", disable=1)
    assert "is disabled" in host(pve, member(3))["warnings"][0]
    assert (rules(pve)[name]["disable"], members(pve)) == (1, ["vm:101,vm:102,vm:103"])


def test_a_removal_that_hits_a_rule_which_has_just_gained_a_member_makes_it_again(pve, monkeypatch):
    for options in (member(1), member(2), member(3, spread=None)):
        host(pve, options)
    joined = before_the_first(pve, monkeypatch, "DELETE", "/rules/", lambda: host(pve, member(3)))
    host(pve, member(1, spread=None))
    assert (len(joined), members(pve)) == (1, ["vm:102,vm:103"])


def test_a_full_spread_stops_up_but_not_the_prune_that_makes_room(pve):
    for number in (1, 2, 3):
        host(pve, member(number))
    fleet, mark = [member(1), member(2), member(4, node=None)], len(pve.requests())
    assert (call(PROVISION, pve.env, **fleet[2])["code"], writes(pve, mark)) == ("ha_spread_full", [])
    result = planned(pve, fleet, owners=["lab"])
    stored = {**result["plan"], "vms": dict(zip("abc", result["plan"]["vms"], strict=True)), "approved": None}
    assert [each["code"] for each in result["problems"]] == ["ha_spread_full"]
    refuse_plan(stored, result | {"digest": ""}, searched=True)
    with pytest.raises(Failure, match="already take all the nodes"):
        refuse_plan({**stored, "orphans": [{**stored["orphans"][0], "vmid": 10}]}, result, searched=True)


def test_a_new_member_avoids_the_node_of_one_that_has_left_the_inventory(pve):
    host(pve, member(1))
    host(pve, member(2))
    load(pve, "pve3", 30)
    new = member(4, node=None)
    assert nodes(pve, [member(1), new]) == ["pve1", "pve3"]
    assert nodes(pve, [member(1), new | {"nodes": ["pve1", "pve2"]}]) == ["pve1", "pve2"]


def test_a_drain_of_a_full_spread_names_its_real_obstacle_and_the_way_out(pve):
    fleet = [member(number, nodes=["pve1", "pve2", "pve3"]) for number in (1, 2, 3)]
    for options in fleet:
        host(pve, options)
    at_rest(pve)
    drained = [each | {"node": None, "nodes": ["pve2", "pve3"]} for each in fleet]
    result = planned(pve, drained)
    assert [(each["code"], "provision_spread: null" in each["fix"]) for each in result["problems"]] == [
        ("no_node_fits", True)
    ]
    assert result["plan"]["vms"][0]["steps"] == []
    assert "migrate" in steps_of(pve, [each | {"spread": None} for each in drained])[0]


def kept_together(pve):
    host(pve, member(1))
    rule = {"rule": "pair", "type": "resource-affinity", "affinity": "positive", "resources": "vm:101,vm:102"}
    pve.cluster.call("POST", f"{HA}/rules", **rule)


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (kept_together, "pair keeps members of the group together"),
        (lambda pve: prefer(pve, "vm:102", "pve2:2,pve3:1"), "differ in priority"),
        (lambda pve: pve.cluster.state.ha_groups.update(old={"nodes": "pve1"}), "groups of version 8"),
    ],
)
def test_a_rule_that_proxmox_would_refuse_is_found_first(pve, prepare, words):
    host(pve, member(2, spread=None))
    prepare(pve)
    mark = len(pve.requests())
    failure = call(PROVISION, pve.env, **member(2, tags=["db"]))
    assert (failure["code"], words in failure["cause"], writes(pve, mark)) == ("ha_rule_refused", True, [])


@both_versions
def test_a_vm_fails_over_only_to_its_nodes_and_moves_once_when_they_change(pve):
    options = member(1, state="started", nodes=["pve1", "pve3"])
    host(pve, options)
    assert (members(pve), steps_of(pve, [options])) == (["vm:101"], [[]])
    options |= {"nodes": ["pve2", "pve3"], "node": "pve3"}
    assert steps_of(pve, [options]) == [["leave_ha_rule", "migrate", "join_ha_rule"]]
    host(pve, options)
    at_rest(pve)
    assert ([each["nodes"] for each in rules(pve).values()], tasks(pve, "qmigrate")) == (["pve2,pve3"], 1)
    pve.cluster.fail_node("pve3")
    at_rest(pve)
    assert guests(pve)[0]["node"] == "pve2"
    host(pve, options, state="absent")
    assert rules(pve) == {}


@both_versions
def test_a_vm_on_local_storage_cannot_be_given_more_nodes(pve):
    options = member(1, storage="local-lvm", nodes=["pve1"])
    host(pve, options)
    for wider in ({"nodes": ["pve1", "pve2"]}, {"nodes": ["pve1", "pve2"], "node": "pve2"}, {"nodes": None}):
        assert [each["code"] for each in planned(pve, [options | wider])["problems"]] == ["ha_cannot_fail_over"]
    assert steps_of(pve, [options]) == [[]]


@both_versions
def test_a_users_own_rule_about_nodes_takes_the_place_of_ours(pve):
    host(pve, member(1, spread=None))
    prefer(pve, "vm:101", "pve1")
    result = host(pve, member(1, spread=None, nodes=["pve1", "pve2"]))
    assert (result["steps"], list(rules(pve)), "goes by home" in result["warnings"][0]) == ([], ["home"], True)


@both_versions
@pytest.mark.parametrize("drop", ["before", "after"])
def test_every_write_survives_a_lost_answer(pve, drop):
    host(pve, member(1))
    for method in ("POST", "PUT", "DELETE"):
        for what in ("resources", "rules", "groups"):
            pve.cluster.inject(method, f"{HA}/{what}", drop=drop)
    options = member(2, nodes=["pve2", "pve3"])
    assert "add to HA" in host(pve, options)["steps"]
    assert members(pve) == (["vm:101,vm:102", "vm:102"] if pve.cluster.version == 9 else ["vm:102"])
    host(pve, options, ha=False)
    assert (list(resources(pve)), members(pve)) == (["vm:101"], [])


def test_an_unchanged_fleet_costs_no_more_requests_for_each_vm(pve):
    fleet = [member(number, nodes=["pve1", "pve2", "pve3"]) for number in (1, 2, 3)]
    for options in fleet:
        host(pve, options)
    pve.cluster.refresh_stats()

    def cost(vms):
        mark = len(pve.requests())
        assert steps_of(pve, vms) == [[]] * len(vms)
        return sum(each["path"] != "/access/domains" for each in pve.requests()[mark:])

    plain = [each | {"ha": None} for each in fleet]
    assert cost(fleet) - cost(fleet[:1]) == cost(plain) - cost(plain[:1])


def before_the_first(pve, monkeypatch, method, part, action):
    """Have someone else act just before a request is handled."""
    handle, done = pve.cluster.handle, []

    def with_a_rival(caller, given, path, *more):
        if given == method and part in path and not done:
            done.append(path)
            action()
        return handle(caller, given, path, *more)

    monkeypatch.setattr(pve.cluster, "handle", with_a_rival)
    return done


@pytest.mark.parametrize(("method", "part"), [("PUT", "/ha/resources"), ("POST", "/ha/rules")])
def test_a_rival_controller_that_writes_first_is_not_overwritten(pve, monkeypatch, method, part):
    host(pve, member(1))
    done = before_the_first(pve, monkeypatch, method, part, lambda: host(pve, member(3)))
    host(pve, member(2))
    assert (len(done), members(pve)) == (1, ["vm:101,vm:102,vm:103"])


def test_a_reused_id_is_not_taken_out_of_ha(pve, monkeypatch):
    host(pve, member(1, spread=None))

    def replace_it():
        vm(pve, vmid=101, state="absent")
        vm(pve, name="stranger", vmid=101, node="pve1", clone="debian-13", ha=True)

    before_the_first(pve, monkeypatch, "GET", "/access/permissions", replace_it)
    failure = call(VM, pve.env, name="db1", ha=False)
    assert (failure["code"], list(resources(pve))) == ("vm_replaced", ["vm:101"])
