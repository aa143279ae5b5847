"""Placement by a task that has no plan of the fleet: the module vm, and the role provision alone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from support.fleet import applied
from support.forks import fork
from support.mirror import QCOW2
from support.modules import guests, in_this_process, vm, vm_failure, writes
from support.placement import NODES, add_mapping, do_without, host, load, local_template, nodes, with_members

pytestmark = in_this_process
FLEET = [host(f"web{number}") for number in range(8)]


def picks(pve, **options):
    """The nodes that some VMs get, which are the same ones with a plan of the fleet and without."""
    alone = {vm(pve, check=True, **each | options)["node"] for each in FLEET}
    assert set(nodes(pve, [each | options for each in FLEET])) == alone
    return alone


def group(count, **by_name):
    hosts = [host(f"db{n}", spread="db", **by_name.get(f"db{n}", {})) for n in range(1, count + 1)]
    return [with_members(own, [each for each in hosts if each is not own], in_run=True) for own in hosts]


def test_a_node_in_maintenance_gets_only_the_vm_that_names_it(pve):
    pve.cluster.set_maintenance("pve2")
    assert picks(pve) == {"pve1", "pve3"}
    named = vm(pve, **FLEET[0], node="pve2")
    assert (named["node"], "pve2 is in maintenance" in named["warnings"][0]) == ("pve2", True)


def test_a_node_whose_memory_is_promised_to_stopped_guests_is_full(pve):
    load(pve, "pve1", 256)
    assert picks(pve) == {"pve2", "pve3"}


def test_a_node_that_is_listed_as_online_and_does_not_answer_is_passed_over(pve):
    pve.cluster.inject("GET", "/nodes/pve2/network", status=595, message="No route to host", times=1000)
    assert picks(pve) == {"pve1", "pve3"}


@pytest.mark.parametrize(("kind", "slot"), [("pci", "hostpci0"), ("usb", "usb0")])
def test_a_vm_goes_where_its_device_is_mapped(pve, kind, slot):
    add_mapping(pve, kind, "thing", "pve3")
    assert picks(pve, **{kind: [{"slot": slot, "mapping": "thing"}]}) == {"pve3"}
    pve.cluster.call("PUT", "/nodes/pve1/qemu/9000/config", **{slot: "mapping=thing"})
    assert picks(pve) == {"pve3"}
    pve.cluster.set_maintenance("pve3")
    refused = vm_failure(pve, **FLEET[0])
    assert (refused["code"], writes(pve)) == ("no_node_fits", [])
    assert f"pve1 has no device in the {kind.upper()} mapping thing" in refused["cause"]


@pytest.mark.parametrize(
    ("file", "disk"),
    [
        ("template/iso/setup.iso", {"slot": "ide0", "iso": "local:iso/setup.iso"}),
        ("import/noble.qcow2", {"slot": "scsi1", "import_from": "local:import/noble.qcow2", "storage": "shared"}),
    ],
)
def test_a_vm_goes_where_its_iso_or_image_is(pve, tmp_path, file, disk):
    assert vm_failure(pve, **FLEET[0], disks=[disk])["code"] == "volume_not_found"
    (tmp_path / "nodes/pve3" / file).write_bytes(QCOW2)
    assert picks(pve, disks=[disk]) == {"pve3"}


def test_a_vm_goes_where_the_storage_of_its_cloud_init_data_is(pve):
    pve.cluster.state.storages.redefine("local", nodes=("pve2",))
    assert picks(pve, cloud_init={"delivery": "iso", "storage": "local", "user_data": {"packages": []}}) == {"pve2"}


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (None, None),
        ("privilege", "lacks VM.Migrate"),
        ("linked", "full_clone is false"),
        ("iso", "the local medium"),
        ("storage", "of the type drbd"),
    ],
)
def test_the_clones_of_a_local_template_leave_its_node_if_they_can(pve, tmp_path, obstacle, words):
    (tmp_path / "nodes/pve2/template/iso/tools.iso").write_text("iso")
    local_template(pve, "pve2", **({"ide0": "local:iso/tools.iso,media=cdrom"} if obstacle == "iso" else {}))
    pve.cluster.state.storages.redefine("local-lvm", type="drbd" if obstacle == "storage" else "lvmthin")
    do_without(pve, *["VM.Migrate"] * (obstacle == "privilege"))
    options = {"clone": "local", **({"full_clone": False} if obstacle == "linked" else {})}
    assert picks(pve, **options) == ({"pve2"} if obstacle else set(NODES))
    if obstacle:
        pve.cluster.set_maintenance("pve2")
        assert words in vm_failure(pve, **FLEET[0] | options)["cause"]


def test_the_clones_of_a_template_with_local_snippets_stay_while_they_may(pve, tmp_path):
    (tmp_path / "nodes/pve1/snippets/vendor.yml").write_text("{}")
    pve.cluster.call("PUT", "/nodes/pve1/qemu/9000/config", cicustom="vendor=local:snippets/vendor.yml")
    assert picks(pve) == {"pve1"}


def test_templates_of_one_name_are_ambiguous_only_on_one_node(pve):
    ids = {node: local_template(pve, node) for node in NODES}
    made = [vm(pve, check=True, **each | {"clone": "local"}) for each in FLEET]
    assert all(f"(VM {ids[each['node']]})" in each["steps"][0] for each in made)
    assert {each["node"] for each in made} == set(NODES)
    local_template(pve, "pve1")
    assert vm_failure(pve, **FLEET[0] | {"clone": "local"})["code"] == "vm_name_ambiguous"


def test_the_role_alone_keeps_a_vm_within_its_nodes(pve):
    assert applied(pve, FLEET[0] | {"nodes": ["pve2"]}, None)["node"] == "pve2"
    assert applied(pve, FLEET[0] | {"nodes": ["pve1", "pve2"]}, None)["steps"] == []
    assert applied(pve, FLEET[0] | {"nodes": ["pve3"]}, None)["steps"] == ["migrate from pve2 to pve3"]


@pytest.mark.parametrize("share", [True, False], ids=["forks", "processes of their own"])
def test_parallel_tasks_meet_a_spread(pve, tmp_path, share):
    def provision(options):
        return fork(pve, tmp_path if share else None, "task", PROVISION, **options)

    add_mapping(pve, "pci", "gpu", "pve2")
    hosts = group(3, db2={"nodes": ["pve2", "pve3"]}, db3={"pci": [{"slot": "hostpci0", "mapping": "gpu"}]})
    with ThreadPoolExecutor() as threads:
        assert [each.get("node", each) for each in threads.map(provision, hosts)] == ["pve1", "pve3", "pve2"]


def test_a_member_on_its_way_does_not_mislead_a_later_fork(pve, tmp_path):
    """A clone is beside its template at first, which may be the node that is meant for another member."""
    two = group(2)[1]
    expected = fork(pve, tmp_path, "task", PROVISION, check=True, **two)["node"]
    vm(pve, **host("db1"), node=expected)
    assert fork(pve, tmp_path, "task", PROVISION, **two)["node"] == expected


def test_the_role_alone_moves_one_of_two_members_and_the_other_says_so(pve, tmp_path):
    for name in ("db1", "db2"):
        vm(pve, **host(name), node="pve1")
    pve.cluster.refresh_stats()
    stays, moves = (fork(pve, tmp_path, "task", PROVISION, **each) for each in reversed(group(2)))
    assert (stays["steps"], "db2 shares pve1 with db1" in stays["warnings"][0]) == ([], True)
    assert (moves["node"] != "pve1", moves["warnings"]) == (True, [])
    costs = []
    for task, options in (("with", group(2)[0]), ("without", host("db1"))):
        mark = len(pve.requests())
        assert fork(pve, tmp_path, task, PROVISION, **options)["steps"] == []
        costs.append(len(pve.requests()) - mark)
    assert costs[0] == costs[1]


def test_the_role_alone_makes_no_member_of_a_spread_that_cannot_be_met(pve):
    assert {applied(pve, each, None)["code"] for each in group(4)} == {"spread_unmet"}
    assert (guests(pve), writes(pve)) == ([], [])


def test_a_new_member_says_when_it_may_not_know_the_others(pve):
    (lonely,), (sliced, whole) = group(1), group(2)
    said = [
        applied(pve, each, None)["warnings"]
        for each in (lonely | {"name": "db9"}, sliced | {"may_be_sliced": True}, whole)
    ]
    assert ("there is no other" in said[0][0], "without slices" in said[1][0], said[2]) == (True, True, [])


def test_peers_share_the_spread_and_the_owner_and_are_not_absent():
    others = [host("c"), host("b"), host("gone", state="absent"), host("theirs", owner="other")]
    others = [*(each | {"spread": "db"} for each in others), host("web", spread="web")]
    assert with_members(host("a", spread="db"), others, in_run=False)["spread_peers"] == ["b", "c"]
