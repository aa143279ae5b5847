"""What import takes, leaves out and refuses."""

import base64
import errno
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._import import reading
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.claim import building_note
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.importing.file import create
from lab.pve.api import listings
from support.fleet import planned
from support.importing import declarations, imported, put
from support.keys import public_key
from support.modules import in_this_process, vm
from support.schema_vms import KEYS, NOTES

pytestmark = in_this_process
LINUX = {"ostype": "l26", "memory": 2048, "cores": 2, "net0": "virtio,bridge=vmbr0", "tags": "prod"}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "fleet.yml"


def mark(owner, vmid, version=1):
    return f"drawbridge.proxmox: v{version} owner={owner} vmid={vmid}"


def refusal(pve, file, **variables):
    with pytest.raises(Failure) as refused:
        imported(pve, file, **variables)
    assert list(file.parent.glob("*")) == []
    return refused.value


def reasons(found):
    return {each["guest"]: each["reason"] for each in found.left_out if "VM 900" not in each["guest"]}


def test_what_vms_share_is_written_once(pve, file):
    for vmid in range(101, 107):
        disk = f"local-lvm:vm-{vmid}-disk-0,size=20G,discard=on"
        put(pve, vmid, running=True, name=f"web{vmid - 100}", scsi0=disk, ciuser="ops", **LINUX)
    for vmid in (111, 112):
        disks = {"scsi0": f"local-lvm:vm-{vmid}-disk-0,size=20G,discard=on", "scsi1": f"shared:{vmid}/a.qcow2,size=1T"}
        put(pve, vmid, name=f"sql-{vmid}", **disks, **LINUX | {"memory": 16384, "tags": "db;prod"})
    pve.cluster.manage_with_ha(101)
    site = yaml.safe_load(imported(pve, file, provision_owner="prod").inventory)["all"]
    assert site["vars"] == {
        "provision_owner": "prod",
        "provision_vm": {
            "state": "started",
            "ostype": "l26",
            "cpu": {"cores": 2},
            "memory": "2G",
            "tags": ["prod"],
            "disks": [{"slot": "scsi0", "size": "20G", "storage": "local-lvm", "discard": True}],
            "nics": [{"slot": "net0", "bridge": "vmbr0", "model": "virtio"}],
        },
    }
    data = {"slot": "scsi1", "size": "1T", "storage": "shared", "format": "qcow2"}
    assert {name: (group["vars"], len(group["hosts"])) for name, group in site["children"].items()} == {
        "web": ({"provision_vm__10_web": {"config": {"ciuser": "ops"}}}, 6),
        "tag_db": ({"provision_vm__20_tag_db": {"memory": "16G", "tags": ["db"], "disks": [data]}}, 2),
    }
    assert [site["hosts"][name]["provision_vm__host"] for name in ("web1", "web2", "sql-111")] == [
        {"vmid": 101, "ha": True},
        {"vmid": 102, "node": "pve1"},
        {"vmid": 111, "state": "stopped", "node": "pve1"},
    ]


def test_one_odd_vm_does_not_keep_the_others_from_sharing(pve, file):
    usual = {"cpu": "host", "onboot": 1, "sshkeys": quote(KEYS[0], safe=""), "net0": "virtio,bridge=vmbr0"}
    unusual = {"sshkeys": quote(KEYS[2], safe=""), "net1": "e1000"}
    for vmid in range(100, 108):
        put(pve, vmid, name="abcdefgh"[vmid - 100], ide2="shared:cloudinit", **(usual if vmid > 100 else unusual))
    site = yaml.safe_load(imported(pve, file).inventory)["all"]
    shared = {"cpu": {"type": "host"}, "on_boot": True, "cloud_init": {"drive_storage": "shared"}}
    assert site["vars"]["provision_vm"] == shared
    odd = declarations(file)["a"]
    assert {"cpu", "on_boot"} & odd.keys() == set()
    assert (odd["cloud_init"]["ssh_keys"], odd["nics"]) == (KEYS[2:], [{"slot": "net1", "model": "e1000"}])


def test_names_and_notes_stay_what_they_are(pve, file):
    names = ["localhost", "all", "twin", "twin", "Case", "case", "1e3", "007", "no", "web", "web1", "web2", None]
    for vmid, name in enumerate(names, start=100):
        config = {"name": name} if name else {}
        put(pve, vmid, **config, description=NOTES[vmid % len(NOTES)], cores=4 if name in ("web1", "web2") else 1)
    found = imported(pve, file)
    hosts = declarations(file)
    odd = ["localhost_100", "all_101", "twin_102", "twin_103"]
    assert [(host, hosts[host]["name"], hosts[host]["description"]) for host in [*odd, *names[4:-1], "vm_112"]] == [
        (host, name, NOTES[vmid % len(NOTES)])
        for vmid, (host, name) in enumerate(zip([*odd, *names[4:-1], "vm_112"], names, strict=True), start=100)
    ]
    assert '"1e3":' in found.inventory and "web_vms:" in found.inventory


SECRETS = [
    {"cipassword": "s3cr3t"},
    {"args": "-fw_cfg name=opt/x,string=s3cr3t"},
    {"description": "Root password is s3cr3t"},
    {"description": "admin pw: s3cr3t"},
    *({"description": each} for each in ("admin / s3cr3t", "root pw s3cr3t", "kim / Wint3r2020!")),
    {"description": "see https://ops:s3cr3t@wiki.example.com"},
    {"description": "ci@pve!deploy=s3cr3t"},
    {"description": "-----BEGIN OPENSSH PRIVATE KEY-----\ns3cr3t"},
    {"smbios1": "base64=1,serial=" + base64.b64encode(b"ds=nocloud;s=http://a:s3cr3t@b/").decode()},
    {"sshkeys": quote(f'environment="TOKEN=s3cr3t" {public_key("a")}', safe="")},
]


def test_no_secret_is_written(pve, file):
    user, name, secret = (pve.env.pop(f"PROXMOX_{each}") for each in ("USER", "TOKEN_ID", "TOKEN_SECRET"))
    pve.env["PROXMOX_TOKEN_ID"] = f"{user}!{name}={secret}"
    for vmid, config in enumerate([*SECRETS, {"description": f"ours is {secret}"}], start=100):
        put(pve, vmid, name=f"vm{vmid}", ide2=f"local-lvm:vm-{vmid}-cloudinit,media=cdrom", **config)
    put(
        pve,
        200,
        name="plain",
        description="GPU passthrough. Keyboard: de. Ask ops@example.com! See /root/x on **Debian13**.",
    )
    found, hosts = imported(pve, file), declarations(file)
    assert not [each for each in ("s3cr3t", secret, "smbios1: ", "cipassword") if each in repr(found)]
    assert [host for host in hosts if {"description", "config"} & hosts[host].keys()] == ["plain"]
    assert found.inventory.count("May hold a secret") == len(SECRETS)


def test_what_is_left_out_is_named_with_its_reason(pve, file, monkeypatch):
    put(pve, 100, name="free")
    put(pve, 101, name="ours", description=mark("prod", 101))
    put(pve, 102, name="theirs", description=mark("test", 102))
    put(pve, 103, name="their-clone", description=mark("test", 102))
    put(pve, 104, name="future", description=mark("prod", 104, version=2))
    put(pve, 105, lock="clone")
    put(pve, 106, name="wordy", description="x" * 8190)
    put(pve, 107, name="saved", lock="backup")
    put(pve, 108, name="container")
    put(pve, 109, name="ubuntu-24", description=building_note())
    as_vm = listings.vm_resource
    monkeypatch.setattr(listings, "vm_resource", lambda *a: as_vm(*a) | ({"type": "lxc"} if a[1].vmid == 108 else {}))
    monkeypatch.setattr(pve.cluster.state.vms[108], "node", "pve9")
    found = imported(pve, file, provision_owner="prod")
    assert found.hosts == ["free", "ours", "saved", "their-clone"]
    assert {guest: reason[:20] for guest, reason in reasons(found).items()} == {
        "theirs (VM 102)": "it belongs to test",
        "future (VM 104)": "a later release of t",
        "VM 105": "it is being made or ",
        "wordy (VM 106)": "it cannot be marked:",
        "ubuntu-24 (VM 109)": "it is a half-built t",
        "CT 108": "it is a container",
    }
    for text in (found.report, found.inventory):
        assert "Left out debian-13 (VM 9000): it is a template." in text and "It is locked (backup)" in text


def test_a_vm_that_cannot_be_read_stops_the_import(pve, file, monkeypatch):
    monkeypatch.setattr(reading, "_LOCK_SECONDS", 0)
    put(pve, 100, name="here", tags="a")
    put(pve, 101, "pve2", name="away")
    put(pve, 102, "pve3", name="moving", lock="migrate")
    assert refusal(pve, file).code == "vm_locked"
    pve.cluster.set_node_online("pve2", False)
    for each in ({}, {"import_name": "here"}):
        refused = refusal(pve, file, **each)
        assert refused.code == "node_offline" and "VM 101" in refused.cause and "import_node" in refused.fix
    for each in ({"import_node": "pve1"}, {"import_tag": "a"}):
        found = imported(pve, file, check=True, **each)
        assert found.hosts == ["here"] and "pve2 is offline" in found.warnings[0]


def test_filters(pve, file):
    pve.cluster.call("POST", "/pools", poolid="shop")
    for vmid, (name, node, tags) in enumerate([("web1", "pve1", "a;B"), ("web2", "pve2", "a"), ("db", "pve2", "b")]):
        put(pve, 100 + vmid, node, name=name, tags=tags, description=mark("prod", 100 + vmid))
    pve.cluster.call("PUT", "/pools", poolid="shop", vms=101)
    for filters, hosts in [
        ({"import_pool": "shop"}, ["web2"]),
        ({"import_tag": "b"}, ["db", "web1"]),
        ({"import_tags": ["A", "b"]}, ["web1"]),
        ({"import_name": "db, *1", "import_pool": ""}, ["db", "web1"]),
        ({"import_node": "pve2", "import_names": ["web?"]}, ["web2"]),
    ]:
        found = imported(pve, file, check=True, **filters)
        assert found.hosts == hosts and "which prune removes" in found.warnings[0]
    for filters, hint in [
        ({"import_pool": "shops"}, "Did you mean shop?"),
        ({"import_name": ["db", "wbe1"]}, "Did you mean web1"),
        ({"import_node": "x"}, "have: pve1, pve2."),
        ({"import_node": "pve1", "import_name": "db"}, "has to pass every filter"),
        ({"import_name": "debian-13"}, "it is a template"),
        ({"import_poool": "shop"}, "Did you mean import_pool?"),
        ({"provision_owner": "my fleet"}, "provision_owner cannot be"),
        ({"provision_owner": "other"}, "it belongs to prod"),
    ]:
        assert hint in str(refusal(pve, file, **filters))


def test_without_an_owner_only_a_safe_one_is_chosen(pve, file):
    for vmid, (name, owner) in enumerate([("a", "drawbridge"), ("b", "test"), ("c", None), ("d", None)], start=100):
        put(pve, vmid, name=name, description=mark(owner, vmid) if owner else "")
    one, mixed, again, other = (imported(pve, file, check=True, import_name=n) for n in ("a", "a,c", "a,c", "d"))
    assert (one.owner, mixed.hosts, mixed.owner) == ("drawbridge", ["c"], again.owner)
    assert mixed.owner.startswith("imported-") and other.owner != mixed.owner
    assert "several owners: drawbridge, test" in refusal(pve, file, import_name="a,b").cause


def test_power_and_ha_stay_as_they_are(pve, file, monkeypatch):
    for vmid, name in enumerate(["on", "paused", "broken", "ha", "failed", "ignored"], start=100):
        put(pve, vmid, name=name, running=name != "failed")
    for vmid, wanted, state in [(103, "started", "started"), (104, "started", "error"), (105, "ignored", None)]:
        pve.cluster.manage_with_ha(vmid)
        pve.cluster.state.vms[vmid].ha["state"], pve.cluster.state.vms[vmid].ha_state = wanted, state
    # For a resource that the manager has no state of, Proxmox lists the wanted one.
    listed = listings.vm_resource
    monkeypatch.setattr(
        listings, "vm_resource", lambda *a: listed(*a) | ({"hastate": "ignored"} if a[1].vmid == 105 else {})
    )
    pve.cluster.halt(101, "paused")
    pve.cluster.halt(102, "io-error")
    imported(pve, file)
    hosts = declarations(file, provision_adopt=True)
    assert {name: (each["state"], each.get("ha"), each.get("node")) for name, each in hosts.items()} == {
        "on": ("started", None, "pve1"),
        "paused": ("present", None, "pve1"),
        "broken": ("present", None, "pve1"),
        "ha": ("started", True, None),
        "failed": ("present", True, None),
        "ignored": ("started", True, None),
    }
    result = planned(pve, hosts.values())
    assert (result["problems"], [len(each["steps"]) for each in result["plan"]["vms"]]) == ([], [1] * 6)


def test_a_hibernated_vm_is_marked_once_it_is_resumed(pve, file):
    vm(pve, name="asleep", clone="debian-13", node="pve1", vmid=100, state="started", description="Notes", agent=False)
    pve.cluster.call("POST", "/nodes/pve1/qemu/100/status/suspend", todisk=1)
    imported(pve, file)
    result = planned(pve, declarations(file).values())
    [entry] = result["plan"]["vms"]
    assert (result["problems"], entry["steps"]) == ([], []) and "cannot be marked yet" in entry["warnings"][0]
    pve.cluster.call("POST", "/nodes/pve1/qemu/100/status/start")
    assert planned(pve, declarations(file).values())["plan"]["vms"][0]["action"] == "adopt"


def test_a_token_that_may_only_look_at_some_vms_will_do(pve, file):
    put(pve, 100, name="seen", running=True, agent=1, **LINUX | {"tags": "Prod"})
    put(pve, 101, name="hidden")
    pve.env["PROXMOX_TOKEN_ID"], pve.env["PROXMOX_TOKEN_SECRET"] = pve.cluster.add_token(["VM.Audit"], "/vms/100")
    del pve.env["PROXMOX_USER"]
    found = imported(pve, file)
    assert found.hosts == ["seen"] and "cannot see every VM" in found.warnings[0]
    assert "may not ask its guest agent" in found.inventory and "wait_for_address" not in declarations(file)["seen"]


def test_a_vm_of_ours_with_a_seed_needs_no_step(pve, file):
    seed = {"delivery": "iso", "user": "ops", "password": "s3cr3t", "user_data": {"runcmd": ["s3cr3t"]}}
    vm(pve, name="web", clone="debian-13", owner="prod", cloud_init=seed)
    found = imported(pve, file)
    assert found.owner == "prod" and "is not read back" in found.inventory and "drawbridge-v1" not in found.inventory
    result = planned(pve, declarations(file).values())
    assert (result["problems"], result["plan"]["vms"][0]["steps"]) == ([], [])


def test_notes_that_the_option_would_rewrite_are_left_alone(pve, file):
    put(pve, 100, name="dos", description="one\r\ntwo")
    put(pve, 101, name="long", description="x" * 8050)
    assert "dos, long: Not declared, and left alone: description." in imported(pve, file).report


def test_the_file_is_never_overwritten(pve, file):
    put(pve, 100, name="web")
    dry = imported(pve, file, check=True)
    assert (dry.written, list(file.parent.iterdir()), dry.inventory in dry.report) == (False, [], True)
    assert imported(pve, file).written and file.read_text() == dry.inventory
    (link := file.with_name("link.yml")).symlink_to("nowhere")
    asked = len(pve.requests())
    for target, code in [(file, "import_file_exists"), (link, "import_file_exists"), (file / "x", "invalid_option")]:
        with pytest.raises(Failure) as refused:
            imported(pve, target, check=True)
        assert refused.value.code == code
    with pytest.raises(Failure, match="import_file is not set"):
        imported(pve, None)
    assert len(pve.requests()) == asked
    assert imported(pve, None, awx_job_id=7).inventory == dry.inventory


def failing(number):
    def fail(*_args):
        raise OSError(number, errno.errorcode[number])

    return fail


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_the_file_is_whole_or_absent_and_loses_a_race(file, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", failing(errno.EPERM))
    create(file, "first")
    with pytest.raises(Failure, match="exists"):
        create(file, "second")
    monkeypatch.setattr("os.fsync", failing(errno.ENOSPC))
    with pytest.raises(Failure, match="ENOSPC"):
        create(file.with_name("other.yml"), "third")
    assert [(each, each.read_text()) for each in file.parent.iterdir()] == [(file, "first")]
