"""A clone whose source is on one node's local storage, or is yet to be made."""

from support.fleet import applied
from support.modules import guests, in_this_process
from support.placement import NODES, WEB, entries, load, local_template, nodes, spread

pytestmark = in_this_process


def test_a_local_template_pins_no_vm_and_no_digest_to_its_node(pve):
    local_template(pve, "pve2")
    fleet = [each | {"clone": "local"} for each in WEB[:3]]
    shown = entries(pve, fleet)
    assert [[step["kind"] for step in each["steps"]].count("migrate") for each in shown] == [0, 1, 1]
    load(pve, "pve2", 64)
    elsewhere = entries(pve, fleet)
    assert elsewhere[0]["node"] != "pve2"
    assert [each["fingerprint"] for each in elsewhere] == [each["fingerprint"] for each in shown]
    assert [applied(pve, *pair)["node"] for pair in zip(fleet, shown, strict=True)] == ["pve2", "pve1", "pve3"]
    assert sorted(each["node"] for each in guests(pve) if each["name"].startswith("web")) == list(NODES)


def test_a_template_that_the_run_builds_on_local_storage_pins_nothing(pve):
    pve.cluster.grant(pve.env["PROXMOX_USER"], ["Sys.AccessNetwork", "Sys.Audit"], "/nodes")
    templates = {"noble": {"url": "https://127.0.0.1/noble.img", "storage": "local-lvm"}}
    fleet = [*(each | {"clone": "noble"} for each in spread(3)[:2]), spread(3)[2] | {"nodes": ["pve1", "pve2"]}]
    assert sorted(nodes(pve, fleet, templates=templates)) == list(NODES)


def test_a_vm_that_is_cloned_leaves_its_clones_a_node(pve):
    one, two = spread(2)
    assert nodes(pve, [one, two | {"clone": "db1", "nodes": ["pve1"]}]) == ["pve2", "pve1"]


def test_each_node_uses_its_own_template_of_a_name_and_the_digest_covers_them_all(pve):
    ids = [local_template(pve, node) for node in ("pve2", "pve3")]
    fleet = [each | {"clone": "local"} for each in WEB[:3]]
    shown = entries(pve, fleet)
    assert [each["steps"][0]["summary"] for each in shown] == [
        f"clone local (VM {ids[0]}) to web0 on pve2 (linked)",
        f"clone local (VM {ids[1]}) to web1 on pve3 (linked)",
        f"clone local (VM {ids[0]}) to web2 on pve2 (full)",
    ]
    load(pve, "pve2", 64)
    assert [each["fingerprint"] for each in entries(pve, fleet)] == [each["fingerprint"] for each in shown]
    pve.cluster.call("PUT", f"/nodes/pve3/qemu/{ids[1]}/config", cores=4)
    assert entries(pve, fleet)[1]["fingerprint"] != shown[1]["fingerprint"]
    assert [applied(pve, *pair)["node"] for pair in zip(fleet, shown, strict=True)] == ["pve2", "pve3", "pve1"]
