"""Where the fleet's plan puts its VMs, and that each host's own task follows it."""

from collections import Counter

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from support.fleet import applied, planned
from support.modules import both_versions, in_this_process, requests_since, vm, writes
from support.modules import call as call_module
from support.placement import (
    NODES,
    WEB,
    add_mapping,
    do_without,
    entries,
    host,
    load,
    nodes,
    spread,
    with_members,
)

pytestmark = in_this_process
GPU = {"pci": [{"slot": "hostpci0", "mapping": "gpu"}]}


def make(pve, fleet, *where):
    made = [
        vm(pve, **{key: each[key] for key in each.keys() - {"spread", "nodes"}}, node=node)
        for each, node in zip(fleet, where, strict=False)
    ]
    pve.cluster.refresh_stats()
    return made


def problem(pve, fleet):
    (found,) = planned(pve, fleet)["problems"]
    return found


def test_new_vms_go_by_what_the_nodes_have_promised_and_not_by_what_is_in_use(pve):
    assert Counter(nodes(pve, WEB)) == dict.fromkeys(NODES, 2)  # the templates on pve1 do not count
    load(pve, "pve1", 64)
    assert Counter(nodes(pve, WEB)) == {"pve2": 3, "pve3": 3}
    pve.cluster.state.hardware.memory["pve3"] = 128 << 30
    assert Counter(nodes(pve, WEB)) == {"pve2": 4, "pve3": 2}


def test_a_vm_counts_before_the_listing_has_its_memory_and_so_does_a_new_one_with_a_node(pve):
    fleet = [host("old", memory="8G", node="pve1"), host("pinned", memory="8G", node="pve2"), *WEB[:2]]
    vm(pve, **fleet[0])
    assert nodes(pve, fleet) == ["pve1", "pve2", "pve3", "pve3"]


def test_local_storage_that_is_full_is_passed_over_and_shared_storage_has_no_say(pve):
    load(pve, "pve2", 1, scsi0="local-lvm:3000")
    load(pve, "pve3", 8)
    load(pve, "pve1", 4)
    pve.cluster.state.storages.redefine("local-lvm", capacity=40 << 30)
    pve.cluster.state.storages.redefine("shared", capacity=40 << 30)
    large = {"disks": [{"slot": "scsi0", "size": 30}]}
    assert nodes(pve, [each | large | {"storage": "local-lvm"} for each in WEB[:2]]) == ["pve1", "pve3"]
    assert nodes(pve, [each | large for each in WEB[:2]]) == ["pve2", "pve2"]


def test_a_node_in_maintenance_gets_nothing_and_loses_nothing(pve):
    make(pve, WEB, "pve2")
    pve.cluster.set_maintenance("pve2")
    pve.cluster.set_node_online("pve3", False)
    assert nodes(pve, WEB) == ["pve2", *["pve1"] * 5]
    found = problem(pve, [each | {"nodes": ["pve2", "pve3"]} for each in WEB])
    assert (found["code"], found["check"], len(found["vms"])) == ("no_node_fits", "nodes", 5)
    assert "pve1 is not in provision_nodes; pve2 is in maintenance; pve3 is offline." in found["cause"]


@pytest.mark.parametrize(("mdev", "expected"), [(0, ["pve2", "pve3"]), (1, ["pve2", "pve2"])])
def test_a_device_goes_to_one_vm_unless_it_can_be_divided(pve, mdev, expected):
    add_mapping(pve, "pci", "gpu", "pve2", "pve3", mdev=mdev)
    load(pve, "pve3", 32)
    fleet = [each | GPU for each in WEB[:2]]
    assert nodes(pve, fleet) == expected
    make(pve, fleet, "pve2")
    assert nodes(pve, fleet) == expected


@pytest.mark.parametrize("privilege", ["Sys.Audit", "Datastore.Audit"])
def test_a_token_that_sees_no_figures_still_evens_the_nodes_out(pve, privilege):
    load(pve, "pve1", 2)
    do_without(pve, privilege)
    assert Counter(nodes(pve, [each | {"storage": "local-lvm"} for each in WEB[:4]])) == {"pve2": 2, "pve3": 2}


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"nodes": ["pve1", "pve9"]}, "node_not_found", "has pve9"),
        ({"nodes": []}, "invalid_option", "empty"),
        ({"nodes": ["pve1"], "node": "pve2"}, "invalid_option", "not in provision_nodes"),
    ],
)
def test_a_wrong_list_of_nodes_is_refused_before_any_change(pve, options, code, words, exists):
    make(pve, WEB[:exists], "pve1")
    mark, found = len(pve.requests()), problem(pve, [WEB[0] | options])
    assert (found["code"], words in found["cause"]) == (code, True)
    assert (applied(pve, WEB[0] | options, None)["code"], writes(pve, mark)) == (code, [])
    assert applied(pve, WEB[0] | options | {"state": "absent"}, None)["status"] == "absent"


def test_a_drained_vm_goes_where_the_plan_says_under_a_digest_that_ignores_load(pve):
    make(pve, WEB, "pve1", "pve2")
    fleet = [each | {"nodes": ["pve2", "pve3"]} for each in WEB[:2]]
    first, stays = entries(pve, fleet)
    assert (first["node"], first["placed"], stays["action"], stays["placed"]) == ("pve3", True, "none", False)
    load(pve, "pve3", 200)
    second, narrower = entries(pve, fleet)[0], entries(pve, [fleet[0] | {"nodes": ["pve2"]}])[0]
    assert (second["node"], narrower["node"]) == ("pve2", "pve2")
    assert first["fingerprint"] == second["fingerprint"] != narrower["fingerprint"]
    assert applied(pve, fleet[0], first)["steps"] == ["migrate from pve1 to pve3"]


def test_a_node_that_goes_into_maintenance_after_the_plan_gets_no_vm(pve):
    (shown,) = entries(pve, WEB[:1])
    pve.cluster.set_maintenance(shown["node"])
    assert (applied(pve, WEB[0], shown)["code"], writes(pve)) == ("plan_outdated", [])


def test_a_vm_that_another_run_has_made_since_the_plan_is_not_moved(pve):
    (shown,) = entries(pve, WEB[:1])
    make(pve, WEB, "pve3")
    assert (shown["node"], applied(pve, WEB[0], shown, bound=False)["node"]) == ("pve1", "pve3")


def test_a_spread_is_met_where_a_greedy_choice_would_fail(pve):
    add_mapping(pve, "pci", "gpu", "pve1")
    one, two, three = spread(3)
    fleet = [one, two | {"nodes": ["pve1", "pve2"]}, three | GPU, host("theirs", spread="db", owner="other")]
    assert nodes(pve, fleet)[:3] == ["pve3", "pve2", "pve1"]


def test_a_spread_that_cannot_be_met_names_hosts_nodes_and_reasons_and_can_be_ignored(pve):
    pve.cluster.set_maintenance("pve3")
    pve.cluster.state.bridges["pve2"] = ("vmbr1",)
    fleet = spread(2)
    fleet[1]["nodes"] = ["pve1", "pve3"]
    assert problem(pve, fleet)["cause"] == (
        "The spread db cannot be met: db1, db2 each need a node, and only pve1 fits. Of the others: "
        "for db2, pve2 is not in provision_nodes; for db1, pve2 lacks the bridge vmbr0; pve3 is in maintenance."
    )
    shown = entries(pve, fleet, ignore=["spread_unmet"])
    assert [applied(pve, *pair)["node"] for pair in zip(fleet, shown, strict=True)] == ["pve1", "pve1"]


def test_members_that_are_pinned_to_one_node_are_a_problem(pve):
    assert problem(pve, spread(2, node="pve2"))["vms"] == ["db1", "db2"]


@pytest.mark.parametrize(
    ("config", "tie"),
    [
        ({"ide0": "local:iso/tools.iso,media=cdrom"}, "ide0 holds the local medium local:iso/tools.iso"),
        ({"usb0": "host=1-2"}, "usb0 is a device of its node"),
        ({"hostpci0": "mapping=gpu"}, "hostpci0 cannot move while the VM runs"),
    ],
)
def test_of_two_members_on_a_node_the_one_moves_that_can(pve, tmp_path, config, tie):
    (tmp_path / "nodes/pve1/template/iso/tools.iso").write_text("iso")
    add_mapping(pve, "pci", "gpu", *NODES)
    fleet = spread(2, state="started")
    made = make(pve, fleet, "pve1", "pve1")

    def tie_down(own):
        base = f"/nodes/pve1/qemu/{own['vmid']}"
        pve.cluster.call("POST", f"{base}/status/stop")
        pve.cluster.call("PUT", f"{base}/config", **config)
        pve.cluster.call("POST", f"{base}/status/start")

    assert nodes(pve, fleet) == ["pve2", "pve1"]
    tie_down(made[0])
    assert nodes(pve, fleet) == ["pve1", "pve2"]
    tie_down(made[1])
    assert f"pve2 is out of reach ({tie})" in problem(pve, fleet)["cause"]


@both_versions
def test_no_move_is_planned_that_ha_would_undo(pve):
    fleet, call = spread(2, state="started"), pve.cluster.call
    sids = [f"vm:{each['vmid']}" for each in make(pve, fleet, "pve1", "pve1")]

    def prefer(sid, where):
        name = f"home{sid[3:]}"
        if pve.cluster.version == 8:
            call("POST", "/cluster/ha/groups", group=name, nodes=where)
            call("POST", "/cluster/ha/resources", sid=sid, group=name)
        else:
            call("POST", "/cluster/ha/resources", sid=sid)
            call("POST", "/cluster/ha/rules", rule=name, type="node-affinity", resources=sid, nodes=where)

    prefer(sids[0], "pve1")
    assert nodes(pve, fleet) == ["pve1", "pve2"]
    prefer(sids[1], "pve1,pve3")
    assert nodes(pve, fleet) == ["pve1", "pve3"]
    assert call_module(PROVISION, pve.env, check=True, **fleet[1], nodes=["pve2", "pve3"])["node"] == "pve3"
    found = problem(pve, [fleet[0] | {"nodes": ["pve2"]}])
    assert (found["code"], "HA would move it away again" in found["cause"]) == ("no_node_fits", True)


def test_a_vm_leaves_for_a_node_without_its_storage_if_it_is_told_another(pve):
    pve.cluster.add_storage("other-lvm", "lvmthin", ["pve3"])
    old = host("web0", storage="local-lvm")
    make(pve, [old], "pve1")
    pve.cluster.state.storages.redefine("local-lvm", nodes=("pve1",))
    drained = host("web0", nodes=["pve2", "pve3"])
    assert "pve3 lacks the storage local-lvm" in problem(pve, [drained])["cause"]
    assert nodes(pve, [drained | {"storage": "other-lvm"}, host("web1", storage="other-lvm")]) == ["pve3", "pve3"]


def test_a_member_that_the_token_may_not_migrate_stays(pve):
    fleet = spread(2)
    made = make(pve, fleet, "pve1", "pve1")
    pve.cluster.grant(pve.env["PROXMOX_USER"], ["VM.Audit"], f"/vms/{made[0]['vmid']}")
    assert nodes(pve, fleet) == ["pve1", "pve2"]


@pytest.mark.parametrize("listed", [True, False], ids=["listed", "too new for the listing"])
def test_members_outside_the_run_count_where_they_are(pve, listed):
    one, two, three, unborn = spread(4)
    pve.cluster.set_timing(stats=600)
    for each, node in ((one, "pve1"), (two, "pve2"), (three, "pve2")):
        vm(pve, **host(each["name"]), node=node)
    load(pve, "pve3", 100) if listed else None
    assert nodes(pve, [with_members(three, [one, two, unborn], in_run=False)]) == ["pve3"]
    refused = problem(pve, [with_members(unborn | {"nodes": ["pve1"]}, [one], in_run=False)])
    assert (refused["code"], "pve1 has db1, which this run does not move" in refused["cause"]) == ("spread_unmet", True)


@pytest.mark.parametrize("owner", ["other", None])
def test_a_namesake_that_is_not_this_owners_is_no_member(pve, owner):
    one, two = spread(2)
    make(pve, [one | {"owner": owner}, two], "pve1", "pve1")
    assert nodes(pve, [with_members(two, [one], in_run=False)]) == ["pve1"]


def test_a_member_that_is_locked_keeps_its_node(pve):
    fleet = spread(2)
    (made,) = make(pve, fleet, "pve1")
    load(pve, "pve2", 8)
    load(pve, "pve3", 16)
    pve.cluster.state.vms[made["vmid"]].config["lock"] = "rollback"
    assert nodes(pve, fleet)[1] == "pve2"


def test_a_spread_and_a_list_of_nodes_that_are_met_cost_no_request(pve):
    one, two, three = fleet = spread(3, nodes=list(NODES))
    make(pve, fleet, *NODES)
    costs = []
    for vms in ([host("db1"), host("db2")], [with_members(each, [three], in_run=False) for each in (one, two)]):
        mark = len(pve.requests())
        assert [each["action"] for each in entries(pve, vms)] == ["none", "none"]
        costs.append(requests_since(pve, mark))
    assert costs[0] == costs[1]
    assert not [each for each in pve.requests()[mark:] if "network" in each["path"] or "mapping" in each["path"]]


def test_new_vms_cost_no_requests_of_their_own(pve):
    costs = []
    for count in (3, 60):
        mark = len(pve.requests())
        nodes(pve, [host(f"vm{number}", spread=f"s{number // 3}", storage="local-lvm") for number in range(count)])
        costs.append(requests_since(pve, mark))
    assert costs[0] == costs[1]
