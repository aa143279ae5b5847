"""Custom cloud-init data in both deliveries, as a lab guest sees it."""

import pytest
import yaml

from lab.pve.seed_iso import read_seed_iso
from support.modules import config_of, guests, vm, vm_failure, writes

WEB = {"name": "web01", "clone": "debian-13", "node": "pve1"}
READY = {"wait_for_address": "auto", "wait_for_cloud_init": True}
NGINX = {"user": "ops", "password": "pa55word", "user_data": {"packages": ["nginx"]}}
CADDY = {**NGINX, "user_data": {"packages": ["caddy"]}}
NEW_NIC = {"slot": "net0", "bridge": "vmbr0", "ip": "dhcp"}

both = pytest.mark.parametrize("delivery", ["snippet", "iso"])


@pytest.fixture
def lab(lab):
    lab.cluster.set_timing(agent_ping=0.01, task=0, fork=0)
    return lab


def files(lab):
    found = [*lab.dir.glob("nodes/*/**/drawbridge-*"), *lab.dir.glob("shared/**/drawbridge-*")]
    return sorted(path.relative_to(lab.dir) for path in found)


def homes(lab):
    return {path.parts[1] if path.parts[0] == "nodes" else "shared" for path in files(lab)}


def seed(lab):
    """The only VM's data, by part."""
    paths = [lab.dir / path for path in files(lab)]
    if paths[0].suffix == ".iso":
        (iso,) = paths
        return {name.partition("-")[0]: yaml.safe_load(text) for name, text in read_seed_iso(iso).items()}
    return {path.stem.rpartition("-")[2]: yaml.safe_load(path.read_text()) for path in paths}


def test_a_vm_without_custom_data_needs_no_login_to_a_node(lab):
    assert vm(lab, **WEB, cloud_init={"user": "ops"}, state="started")["cloud_init"]["delivery"] == "proxmox"
    edited = vm(lab, **WEB, cloud_init={"user": "admin"})
    assert edited["cloud_init"]["reprovisions"] and "new SSH host keys" in edited["warnings"][0]
    vm(lab, **WEB, state="absent")
    assert {login["host"] for login in lab.logins()} == {"bastion"}


@both
def test_an_edit_updates_in_place_and_the_guest_keeps_its_keys_until_it_is_reprovisioned(lab, delivery):
    task = {**WEB, **READY, "nics": [{"slot": "net0", "ip": "127.20.0.30/16"}], "state": "started"}
    first = vm(lab, **task, cloud_init={**NGINX, "delivery": delivery})
    assert (first["addresses"], first["cloud_init"]["delivery"], first["warnings"]) == (["127.20.0.30"], delivery, [])
    mark = len(lab.requests())
    assert (vm(lab, **task, cloud_init=NGINX)["steps"], writes(lab, mark)) == ([], [])

    predicted, edited = (vm(lab, **task, cloud_init=CADDY, check=check) for check in (True, False))
    assert (predicted["steps"], predicted["diff"]) == (edited["steps"], edited["diff"])
    assert edited["cloud_init"]["after_reprovision"] and "cloud_init.reprovision" in edited["warnings"][0]
    user = seed(lab)["user"]
    assert (user["hostname"], user["user"], user["packages"]) == ("web01", {"name": "ops"}, ["caddy"])
    assert user["password"].startswith("$6$")
    assert vm(lab, name="web01", **READY, state="restarted")["host_keys"] == first["host_keys"]

    again = vm(lab, **task, cloud_init={**CADDY, "reprovision": "2"}, restart_if_pending=True)
    assert again["cloud_init"]["reprovisions"] and again["host_keys"] != first["host_keys"]
    assert not vm(lab, **task, cloud_init={"user_data": CADDY["user_data"]}, restart_if_pending=True)["changed"]
    assert again["vmid"] == first["vmid"]


@both
def test_a_guest_that_proxmox_provisioned_keeps_its_keys_through_every_change_of_delivery(lab, delivery):
    keys = vm(lab, **WEB, **READY, state="started")["host_keys"]
    for each in (delivery, "iso" if delivery == "snippet" else "snippet"):
        result = vm(lab, **WEB, **READY, cloud_init={**NGINX, "delivery": each}, state="restarted")
        assert (result["host_keys"], result["cloud_init"]["delivery"]) == (keys, each)
        assert {path.suffix for path in files(lab)} == {".iso" if each == "iso" else ".yaml"}


@both
def test_vendor_network_and_meta_data_are_delivered_and_dropped(lab, delivery):
    network = {"version": 2, "ethernets": {"eth0": {"addresses": ["127.20.0.44/16"]}}}
    data = {"vendor_data": "#cloud-config\ntimezone: UTC", "network_data": network, "meta_data": {"zone": "a"}}
    result = vm(lab, **WEB, **READY, cloud_init={**NGINX, **data, "delivery": delivery}, state="started")
    assert result["addresses"] == ["127.20.0.44"]
    assert (seed(lab)["vendor"], seed(lab)["network"], seed(lab)["meta"]["zone"]) == ({"timezone": "UTC"}, network, "a")
    vm(lab, **WEB, cloud_init={**NGINX, **data, "vendor_data": ""})
    assert "vendor" not in seed(lab)


@both
@pytest.mark.parametrize("state", ["started", "stopped"])
def test_a_local_seed_gets_to_the_new_node_first_and_goes_with_the_vm(lab, delivery, state):
    cloud_init = {**NGINX, "delivery": delivery, "storage": "local"}
    vm(lab, **WEB, cloud_init=cloud_init, state=state)
    instance = seed(lab)["meta"]
    moved = vm(lab, name="web01", node="pve3", cloud_init=cloud_init if delivery == "iso" else None)
    assert moved["steps"][0].startswith(("write", "upload"))
    assert (homes(lab), seed(lab)["meta"], seed(lab)["user"]["packages"]) == ({"pve3"}, instance, ["nginx"])
    assert not vm(lab, name="web01", cloud_init=cloud_init)["changed"]
    assert vm(lab, name="web01", state="restarted")["status"] == "running"
    vm(lab, name="web01", state="absent")
    assert files(lab) == []


def test_with_only_a_token_user_data_travels_on_a_shared_seed_iso(lab):
    vm(lab, name="new", storage="local-lvm", cloud_init={**NGINX, "delivery": "iso"}, nics=[NEW_NIC])
    mac = config_of(lab, guests(lab)[0])["net0"].split(",")[0].partition("=")[2]
    assert seed(lab)["network"]["config"][0]["mac_address"] == mac.lower()
    assert "cloudinit" not in str(config_of(lab, guests(lab)[0]))
    for node in ("pve2", "pve3"):
        vm(lab, name="new", node=node, memory="3G")
    assert homes(lab) == {"shared"}
    vm(lab, name="new", state="absent")
    assert (files(lab), {login["host"] for login in lab.logins()}) == ([], {"bastion"})


def test_a_seed_iso_is_not_made_again_without_the_data_that_is_on_it(lab):
    vm(lab, **WEB, cloud_init={**NGINX, "delivery": "iso", "storage": "local"})
    mark = len(lab.requests())
    for change in ({"cloud_init": {"user": "admin"}}, {"node": "pve2"}, {"cloud_init": {"delivery": "snippet"}}):
        refused = vm_failure(lab, name="web01", **change)
        assert refused["code"] == "seed_incomplete" and "cloud_init.user_data" in refused["fix"]
    assert writes(lab, mark) == []


def test_a_renamed_vm_takes_its_snippets_along_and_unset_removes_them(lab):
    vm(lab, **WEB, cloud_init=NGINX)
    renamed = vm(lab, name="web02", vmid=100, rename=True, node="pve2", cloud_init=NGINX, state="started")
    start = f"drawbridge-v1-100.{renamed['uuid'][:8]}-web02"
    assert [path.name for path in files(lab)] == [f"{start}-meta.yaml", f"{start}-user.yaml"]
    assert "cicustom" not in config_of(lab, vm(lab, name="web02", unset=["cicustom"]))
    assert files(lab) == []


@both
def test_our_clone_does_not_inherit_the_seed_and_a_hand_made_one_keeps_it_alive(lab, delivery):
    vm(lab, **WEB, cloud_init={**NGINX, "delivery": delivery})
    ours = config_of(lab, vm(lab, name="ours", clone="web01", node="pve1"))
    assert "drawbridge" not in str(ours) and "cloudinit" in ours["ide2"]
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/clone", newid=500, name="theirs")
    assert "(500)" in vm(lab, name="web01", state="absent")["warnings"][0]
    assert vm(lab, name="theirs", state="started")["status"] == "running"


@both
def test_a_seed_left_by_a_cut_off_run_goes_with_its_vm(lab, delivery):
    task = {**WEB, "cloud_init": {"user_data": NGINX["user_data"], "delivery": delivery}}
    lab.cluster.inject("PUT", "/config", status=500, message="cluster not ready - no quorum?", skip=delivery == "iso")
    vm_failure(lab, **task)
    assert files(lab)
    vm(lab, **task, state="absent")
    assert (files(lab), guests(lab)) == ([], [])


def test_what_would_stop_the_delivery_is_found_before_the_clone(lab):
    token, secret = lab.cluster.add_token(["VM.Audit", "VM.Clone", "VM.Allocate", "Datastore.Audit"])
    weak = {"api_token_id": token, "api_token_secret": secret}
    for code, task in {
        "ssh_auth_failed": {"cloud_init": NGINX, "ssh_user": "nobody-here"},
        "storage_content_disabled": {"cloud_init": {**NGINX, "storage": "local-lvm"}},
        "permission_denied": {"cloud_init": {**NGINX, "delivery": "iso"}, **weak},
        "user_data_too_large": {"cloud_init": {"user_data": {"x": "x" * 1024**2}}},
        "invalid_option": {"cloud_init": {"delivery": "iso"}, "clone": "windows-2025"},
    }.items():
        assert vm_failure(lab, **{**WEB, **task})["code"] == code
    assert writes(lab) == []


def test_the_seed_of_another_clusters_vm_with_the_same_id_is_left_alone(lab):
    task = {**WEB, "cloud_init": {**NGINX, "delivery": "iso"}}
    vm(lab, **task)
    theirs = lab.dir / "shared/template/iso/drawbridge-v1-100.00000000-0123456789abcdef-u_0123456789ab.iso"
    theirs.write_bytes(b"theirs")
    assert not vm(lab, **task)["changed"]
    vm(lab, **task, state="absent")
    assert files(lab) == [theirs.relative_to(lab.dir)]


def test_a_seed_iso_that_a_snapshot_needs_stays_until_the_vm_goes(lab):
    vm(lab, **WEB, cloud_init={**NGINX, "delivery": "iso"})
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/snapshot", snapname="before")
    vm(lab, **WEB, cloud_init=CADDY)
    assert not vm(lab, **WEB, cloud_init=CADDY)["changed"]
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/snapshot/before/rollback")
    assert vm(lab, name="web01", state="started")["status"] == "running"
    vm(lab, name="web01", state="absent")
    assert files(lab) == []


def test_a_running_vm_changes_delivery_and_back_without_leaving_a_volume(lab):
    vm(lab, **WEB, state="started")
    for delivery in ("iso", "snippet", "iso"):
        vm(lab, **WEB, cloud_init={**NGINX, "delivery": delivery})
    assert "vm-100-cloudinit" not in str(lab.cluster.call("GET", "/nodes/pve1/storage/shared/content"))


def test_a_snippet_that_is_not_ours_gets_to_the_new_node_first(lab):
    (lab.dir / "nodes/pve1/snippets/vendor.yaml").write_text("#cloud-config\n")
    vm(lab, **WEB, config={"cicustom": "vendor=local:snippets/vendor.yaml"})
    moved = vm(lab, name="web01", node="pve2", state="started")
    assert [step.split()[0] for step in moved["steps"]] == ["copy", "migrate", "start"]
    assert len(list(lab.dir.glob("nodes/*/snippets/vendor.yaml"))) == 2


def test_an_edited_address_or_mac_is_reported_and_not_waited_for(lab):
    vm(lab, **WEB, **READY, nics=[{"slot": "net0", "ip": "127.20.0.30/16"}], state="started")
    nic = {"slot": "net0", "ip": "127.20.0.31/16"}
    assert vm(lab, **WEB, **READY, nics=[nic], timeout=5)["addresses"] == ["127.20.0.30"]
    planned = vm(lab, **WEB, nics=[{**nic, "mac": "BC:24:11:00:00:77"}], check=True)["cloud_init"]
    assert (planned["reprovisions"], planned["at_next_start"]) == (True, ["ipconfig0", "net0"])
