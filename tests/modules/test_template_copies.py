"""Templates that share a name, each on a node of its own."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.build import build_copies
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from support.fleet import applied, planned
from support.mirror import mirror
from support.modules import config_of, guests, vm, vm_failure, writes
from support.rebuilt import with_templates
from support.roll import forecast, take_turn


@pytest.fixture
def url():
    with mirror() as port:
        yield f"http://127.0.0.1:{port}/noble.img"


@pytest.fixture
def with_guests(tmp_path):
    with with_templates(tmp_path) as site:
        yield site


def build(pve, *, check=False, **entry):
    results = build_copies(parse_template("noble", entry), resolve_settings({}, {}, pve.env), Invocation(check))
    assert [each.get("msg") for each in results if each.get("failed")] == []
    return {each["node"]: each for each in results}


def clone(name, **options):
    return {"name": name, "clone": "noble", "owner": "lab", **options}


def test_copies_are_planned_built_cloned_and_added_to(pve, url):
    entry = {"url": url, "nodes": ["pve2", "pve1"]}
    fleet = [clone("a", node="pve1"), clone("b", nodes=["pve2"])]
    result = planned(pve, fleet, templates={"noble": entry})
    assert result["problems"] == []
    assert [(each["node"], each["action"]) for each in result["plan"]["templates"]] == [
        ("pve1", "create"),
        ("pve2", "create"),
    ]
    assert not any(step["kind"] == "migrate" for each in result["plan"]["vms"] for step in each["steps"])

    copies = build(pve, **entry)
    for options, entry_of_vm in zip(fleet, result["plan"]["vms"], strict=True):
        made = applied(pve, options, entry_of_vm)
        assert f"id={copies[made['node']]['vmid']} " in config_of(pve, made)["description"]

    mark, more = len(pve.requests()), {**entry, "nodes": ["pve1", "pve2", "pve3"]}
    after = planned(pve, fleet, templates={"noble": more})["plan"]
    assert [each["action"] for each in after["templates"]] == ["none", "none", "create"]
    assert [(each["action"], each["rebuild"]) for each in after["vms"]] == [("none", None)] * 2
    steps = {node: each["steps"] for node, each in build(pve, check=True, **more).items()}
    assert (steps["pve1"], steps["pve2"], writes(pve, mark)) == ([], [], [])
    assert steps["pve3"] and not any("migrate" in step for step in steps["pve3"])


def test_a_copy_that_is_no_longer_declared_is_kept_in_line(pve, url):
    build(pve, url=url, nodes=["pve1", "pve2"])
    edited = build(pve, url=url.replace("noble", "v2/noble"), vm={"memory": "3G"})
    assert {node: (each["steps"], each["outdated"]) for node, each in edited.items()} == dict.fromkeys(
        ("pve1", "pve2"), (["set memory"], ["url"])
    )


@pytest.mark.parametrize("for_long", [False, True], ids=["still listed by name", "no longer"])
def test_a_node_that_is_away_holds_up_no_clone_and_makes_no_vm_due(pve, url, for_long):
    entry = {"url": url, "nodes": ["pve1", "pve3"]}
    build(pve, **entry)
    vm(pve, **clone("moved", node="pve3", full_clone=True))
    vm(pve, name="moved", node="pve2")
    pve.cluster.refresh_stats()
    pve.cluster.state.offline = {"pve3"}
    if for_long:
        pve.cluster.set_node_online("pve3", False)
    fleet = [clone("moved"), clone("new", node="pve1", vmid=300)]
    for templates in ({"noble": entry}, None):
        result = planned(pve, fleet, templates=templates)
        assert result["problems"] == []
        assert [(each["action"], each["rebuild"]) for each in result["plan"]["vms"]] == [
            ("none", None),
            ("create", None),
        ]
    assert {node: each["steps"] for node, each in build(pve, **entry).items()} == {"pve1": []}
    assert vm(pve, **fleet[1])["changed"]


def test_only_the_clones_of_a_replaced_copy_are_due_and_take_their_nodes_own(with_guests):
    pve = with_guests

    def copy(node, vmid):
        plain = {"unset": ["ide2", "net0", "ipconfig0"], "full_clone": True, "state": "template"}
        vm(pve, name="noble", clone="debian-13", node=node, vmid=vmid, **plain)

    copy("pve1", 801)
    copy("pve2", 802)
    fleet = [clone(f"on-{node}", node=node, full_clone=True, state="started", timeout=5) for node in ("pve1", "pve2")]
    for options in fleet:
        vm(pve, **options)
    vm(pve, vmid=802, state="absent")
    copy("pve2", 803)
    entries = [forecast(pve, "rebuild", options) for options in fleet]
    assert [each["rebuild"] for each in entries] == [None, "noble was built anew"]
    assert take_turn(pve, "rebuild", fleet[1], entries[1]).failure is None
    assert "id=803" in config_of(pve, entries[1])["description"]
    assert forecast(pve, "rebuild", fleet[1])["rebuild"] is None


def test_the_vm_module_tells_copies_apart_by_their_node(pve):
    template = {
        "name": "noble",
        "state": "template",
        "disks": [{"slot": "scsi0", "size": "1G", "storage": "local-lvm"}],
    }
    for node, vmid in (("pve1", 801), ("pve2", 802)):
        vm(pve, **template, node=node, vmid=vmid)
    assert vm(pve, **template, node="pve2", memory="3G")["vmid"] == 802
    mark = len(pve.requests())
    for options, code in (
        ({"node": "pve2", "vmid": 803}, "vm_name_taken"),
        ({"vmid": 803}, "vm_name_taken"),
        ({}, "vm_name_ambiguous"),
        ({"node": "pve2", "state": "absent"}, "vm_name_ambiguous"),
    ):
        assert vm_failure(pve, **template | options)["code"] == code
    assert (writes(pve, mark), len(guests(pve))) == ([], 2)

    pve.cluster.call("PUT", "/nodes/pve2/qemu/802/config", name="other")
    vm(pve, **template, node="pve2", vmid=803)
    pve.cluster.call("PUT", "/nodes/pve2/qemu/802/config", name="noble")
    assert vm_failure(pve, **clone("web", node="pve2"))["code"] == "vm_name_ambiguous"


def test_hosts_may_declare_a_templates_copies(pve):
    disks = [{"slot": "scsi0", "size": "1G", "storage": "local-lvm"}]
    template = {"name": "noble", "state": "template", "owner": "lab", "disks": disks}
    first, second = (template | {"node": f"pve{number}", "vmid": 800 + number} for number in (1, 2))
    for other in ({"node": "pve1"}, {"vmid": None}, {"state": "present"}):
        assert "duplicate_name" in [each["code"] for each in planned(pve, [first, second | other])["problems"]]

    fleet = [first, second, clone("web", node="pve2")]
    result = planned(pve, fleet)
    assert (result["problems"], result["plan"]["vms"][2]["steps"][-1]["kind"] != "migrate") == ([], True)
    # The first is not converted yet when the second is made.
    vm(pve, **first | {"state": "present"})
    for options in (second, first, fleet[2]):
        made = vm(pve, **options)
    assert "id=802 " in config_of(pve, made)["description"]
    again = planned(pve, fleet)
    assert (again["problems"], again["notices"]) == ([], [])
    assert [each["action"] for each in again["plan"]["vms"]] == ["none"] * 3

    for changed in (True, False):
        assert vm(pve, **first | {"state": "absent"})["changed"] == changed
    assert [each["name"] for each in guests(pve)] == ["web", "noble"]


@pytest.mark.parametrize(
    "wrong",
    [{"nodes": "pve1"}, {"nodes": []}, {"nodes": [1]}, {"node": "pve1"}, {"vm": {"vmid": 900}}],
    ids=["text", "empty", "a number", "node", "vmid"],
)
def test_nodes_is_checked(wrong):
    with pytest.raises(Failure, match="nodes"):
        parse_template("noble", {"url": "http://127.0.0.1/a.img", "nodes": ["pve1"], **wrong})
