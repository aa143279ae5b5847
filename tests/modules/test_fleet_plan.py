"""The fleet's plan against the simulator: its entries, its fingerprints, and how it binds a host's own task."""

import json

import pytest

from lab.pve import standalone
from support.fleet import applied, planned
from support.keys import public_key
from support.modules import config_of, guests, in_this_process, vm, writes

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13", "owner": "lab", "state": "started"}
DATA = {"slot": "scsi1", "size": 2, "storage": "local-lvm"}
SEED = {"password": "Gue5t-pa55", "delivery": "iso", "user_data": {"runcmd": ["echo t0ken"]}}


def entry(pve, options, **more):
    result = planned(pve, [options], **more)
    assert result["problems"] == []
    return result["plan"]["vms"][0]


def by_hand(pve, made, **config):
    pve.cluster.call("PUT", f"/nodes/{made['node']}/qemu/{made['vmid']}/config", **config)


@pytest.mark.parametrize(
    ("edit", "action", "restart", "changes", "disruptions"),
    [
        ({}, "none", False, {}, []),
        ({"cpu": {"cores": 4}}, "update", True, {"cores": (2, 4)}, []),
        ({"cpu": {"cores": 4}, "restart_if_pending": True}, "update", True, {"cores": (2, 4)}, ["restart"]),
        ({"tags": ["7"]}, "update", False, {"tags": (None, "7")}, []),
        ({"cloud_init": {"user": "ops"}}, "update", True, {"ciuser": (None, "ops")}, []),
        ({"state": "stopped"}, "update", False, {"status": ("running", "stopped")}, ["stop"]),
        ({"node": "pve2"}, "update", False, {"node": ("pve1", "pve2")}, ["migration"]),
        ({"owner": "other", "adopt": True}, "adopt", False, {}, []),
        ({"nics": [{"slot": "net0", "model": "e1000"}]}, "update", False, None, ["network"]),
        ({"disks": [{"slot": "scsi1", "state": "detached"}]}, "update", False, None, ["detach"]),
        ({"disks": [{"slot": "scsi1", "state": "destroyed"}]}, "update", False, None, ["data_loss"]),
        ({"state": "absent"}, "remove", False, None, ["stop", "data_loss"]),
    ],
)
def test_an_edit_as_data(pve, edit, action, restart, changes, disruptions):
    options = WEB | {"node": "pve1", "cpu": {"cores": 2}, "disks": [DATA]}
    vm(pve, **options)
    found = entry(pve, options | edit)
    assert (found["action"], found["restart"]) == (action, restart)
    assert [step["disruption"] for step in found["steps"] if step["disruption"]] == disruptions
    assert changes in (None, {each["key"]: (each["before"], each["after"]) for each in found["changes"]})


def test_a_disk_that_grows_moves_and_is_edited_is_one_change_and_each_step_has_its_privileges(pve):
    vm(pve, **WEB | {"state": "stopped"}, disks=[DATA])
    found = entry(pve, WEB | {"disks": [DATA | {"size": 3, "storage": "shared", "ssd": True}]})
    assert [list(each.values()) for each in found["changes"]] == [
        ["scsi1", "local-lvm:vm-100-disk-0,size=2G", "shared:new,size=3G,ssd=1"],
        ["status", "stopped", "running"],
    ]
    assert [(step["kind"], step["privileges"][-1]) for step in found["steps"]] == [
        *((kind, "VM.Config.Disk") for kind in ("move_disk", "grow_disk", "configure")),
        ("start", "VM.PowerMgmt"),
    ]


def test_the_fingerprint_of_a_new_vm_does_not_depend_on_load_or_salts(pve):
    options = WEB | {"cloud_init": SEED, "storage": "local-lvm"}
    first = entry(pve, options)
    vm(pve, name="large", node=first["node"], memory="64G")
    pve.cluster.refresh_stats()
    second = entry(pve, options)
    assert first["node"] != second["node"]
    assert first["fingerprint"] == second["fingerprint"]


@pytest.mark.parametrize("exists", [False, True])
def test_any_edit_gives_another_fingerprint_and_none_shows_a_secret(pve, exists):
    if exists:
        vm(pve, **WEB, cloud_init=SEED | {"password": "older", "user_data": {}})
    edits = [
        {},
        {"memory": "3G"},
        {"node": "pve3"},
        {"state": "stopped"},
        {"disks": [{"slot": "scsi0", "size": 50}]},
        {"cloud_init": SEED | {"password": "An0ther-pa55"}},
        {"cloud_init": SEED | {"user_data": {"runcmd": ["echo 0ther"]}}},
    ]
    found = [entry(pve, WEB | {"node": "pve1", "cloud_init": SEED} | edit) for edit in edits]
    assert len({each["fingerprint"] for each in found}) == len(edits)
    # What is shown is the same whatever the secret, so no guess can be held against it.
    assert len({json.dumps({**found[index], "fingerprint": "", "result": None}) for index in (0, -2, -1)}) == 1


def test_a_host_refuses_a_harmful_step_that_the_plan_did_not_show(pve):
    options = WEB | {"disks": [{"slot": "scsi1", "state": "destroyed"}], "memory": "1G"}
    made = vm(pve, **WEB)
    shown = entry(pve, options)
    vm(pve, **WEB, disks=[DATA])
    mark = len(pve.requests())
    refused = applied(pve, options, shown, bound=False)
    assert (refused["code"], writes(pve, mark)) == ("plan_outdated", [])
    assert "destroy scsi1" in refused["cause"]
    assert not applied(pve, options, entry(pve, options), bound=False).get("failed")
    assert "scsi1" not in config_of(pve, made)


@pytest.mark.parametrize(
    ("config", "bound", "code"),
    [
        ({"onboot": 0}, False, None),
        ({"onboot": 0}, True, "plan_outdated"),
        ({"tags": "theirs"}, True, "plan_outdated"),
        ({"tags": "new"}, True, None),
        ({"cpulimit": 2}, True, None),
    ],
    ids=["unbound", "another key", "another old value", "partly done", "not declared"],
)
def test_a_bound_host_takes_only_steps_of_the_plan(pve, config, bound, code):
    made = vm(pve, **WEB, on_boot=True)
    options = WEB | {"on_boot": True, "tags": ["new"], "description": "Notes"}
    shown = entry(pve, options)
    by_hand(pve, made, **config)
    assert applied(pve, options, shown, bound=bound).get("code") == code


@pytest.mark.parametrize("successor", [False, True])
def test_a_plan_is_for_one_vm_and_not_for_the_next_of_its_name(pve, successor):
    vm(pve, **WEB)
    options = WEB | {"state": "absent" if successor else "started", "tags": ["new"]}
    shown = entry(pve, options)
    vm(pve, name="web01", state="absent")
    if successor:
        vm(pve, **WEB)
    assert (applied(pve, options, shown, bound=not successor)["code"], len(guests(pve))) == ("plan_outdated", successor)


def test_a_new_vm_goes_to_the_node_that_was_checked(pve):
    shown = entry(pve, WEB)
    other = next(node for node in ("pve2", "pve3") if node != shown["node"])
    assert applied(pve, WEB, {**shown, "node": other})["node"] == other


BLANK = {"slot": "scsi0", "size": 8, "storage": "local-lvm"}
CARD = {"slot": "net0", "bridge": "vmbr0"}


@pytest.mark.parametrize(
    ("options", "boots"),
    [
        ({}, False),
        ({"state": "present", "memory": "16G"}, False),
        ({"disks": [BLANK]}, False),
        ({"config": {"ide2": "none,media=cdrom", "scsi0": "local-lvm:8"}}, False),
        ({"disks": [BLANK], "nics": [CARD], "boot_order": ["scsi0"]}, False),
        ({"nics": [CARD], "config": {"ipconfig0": "ip=dhcp"}}, False),
        ({"disks": [BLANK], "nics": [CARD], "cloud_init": {"user": "ops"}}, False),
        ({"disks": [BLANK], "nics": [CARD | {"ip": "dhcp"}], "boot_order": ["scsi0", "net0"]}, True),
        ({"disks": [BLANK], "nics": [CARD]}, True),
        ({"disks": [BLANK], "state": "template"}, True),
    ],
)
def test_a_new_vm_needs_something_to_boot_from(pve, options, boots):
    options = {"name": "web01", "owner": "lab", "state": "started", **options}
    codes = [each["code"] for each in planned(pve, [options])["problems"]]
    assert (codes, applied(pve, options, None).get("code")) == (
        ([], None) if boots else (["vm_not_found"], "vm_not_found")
    )


@pytest.mark.parametrize(
    ("edit", "place"),
    [
        ({"memory": "lots"}, "memory"),
        ({"cpu": {"sockets": 1, "coers": 2}}, "cpu.coers"),
        ({"nics": [{"slot": "net0", "bridge": "vmbr0", "ip": "10.0.0.300/8"}]}, "nics.net0.ip"),
        ({"nics": [{"slot": "net0", "vlan": 3, "bridge": "vmbr7"}]}, "nics.net0.bridge"),
        ({"disks": [{"slot": "scsi0", "ssd": True, "size": 1}]}, "disks.scsi0.size"),
        ({"disks": [DATA | {"storage": "ceph"}]}, "disks.scsi1.storage"),
        ({"tags": ["fine", "not!"]}, "tags.not!"),
        ({"cloud_init": {"user": "ops", "user_data": "#cloud-config\n: [\n"}}, "cloud_init.user_data"),
        ({"clone": "debian-12"}, "clone"),
        ({"node": "pve9"}, "node"),
    ],
)
def test_a_problem_names_the_layer_of_its_value(pve, edit, place):
    others = ("cpu.sockets", "nics.net0.slot", "nics.net0.vlan", "disks.scsi0.ssd", "tags.fine", "cloud_init.user")
    origins = {**dict.fromkeys(others, "provision_vm"), place: "provision_vm__db"}
    (problem,) = planned(pve, [WEB | edit], origins=[origins])["problems"]
    assert "It is set in provision_vm__db. " in problem["cause"] + " "


def test_an_adoption_names_its_owner_and_is_for_that_one_alone(pve):
    vm(pve, **WEB | {"owner": "prod"})
    options = WEB | {"adopt": True}
    shown, by_another = entry(pve, options), entry(pve, options | {"owner": "other"})
    vm(pve, **WEB | {"owner": "finance", "adopt": True})
    assert (shown["adopted_from"], applied(pve, options, shown, bound=False)["code"]) == ("prod", "plan_outdated")
    assert len({each["fingerprint"] for each in (shown, by_another, entry(pve, options))}) == 3


def test_keys_that_look_alike_in_the_report_differ_in_the_fingerprint(pve):
    vm(pve, **WEB)
    rest = f"no-agent-forwarding,no-port-forwarding {public_key('ops')}"
    found = [entry(pve, WEB | {"cloud_init": {"ssh_keys": [f'from="10.{n}.0.0/16",{rest}']}}) for n in (1, 2)]
    assert found[0]["changes"] == found[1]["changes"] and found[0]["fingerprint"] != found[1]["fingerprint"]


def test_a_guess_at_a_secret_cannot_be_tested_on_another_cluster(pve, tmp_path_factory):
    options = {"name": "web01", "node": "pve1", "nics": [CARD], "boot_order": ["net0"], "storage": "shared"}
    with standalone(tmp_path_factory.mktemp("other")) as other:
        plain, secret = (
            {entry(site, options | more)["fingerprint"] for site in (pve, other)}
            for more in ({}, {"cloud_init": {"password": "Gue5t-pa55"}})
        )
    assert (len(plain), len(secret)) == (1, 2)


def test_a_number_that_overflows_is_one_vms_problem(pve):
    result = planned(pve, [WEB, WEB | {"name": "web02", "cpu": {"cores": "inf"}}])
    assert ([each["vms"] for each in result["problems"]], result["plan"]["vms"][0]["action"]) == ([["web02"]], "create")
