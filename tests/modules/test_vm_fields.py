"""Single fields, as options and as dotted keys of `config`."""

import re
from base64 import b64decode

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.values import fields_of
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.declaration import merge_layers
from support.fleet import planned
from support.importing import declarations, imported, put
from support.modules import both_versions, config_of, in_this_process, vm, vm_failure, writes
from support.rebuilt import NEW, create, rebuild, with_templates

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13", "owner": "lab"}
TUNED = {
    "cpu": {"flags": ["+aes", "-pcid"]},
    "disks": [{"slot": "scsi0", "size": 8, "aio": "native", "mbps_rd": 50, "mbps_rd_max": 62.5, "iops": 900}],
    "nics": [{"slot": "net0", "bridge": "vmbr0", "rate": 12.5, "trunks": [10, "100-102"]}],
    "cloud_init": {"drive_storage": "local-lvm"},
    "config": {
        "scsi0.discard": "yes",
        "scsi0.product": "Fast disk",
        "net0.queues": 4,
        "cpu.hidden": "yes",
        "agent.fstrim_cloned_disks": True,
        "smbios1.serial": "ds=nocloud;s=http://a/,b",
    },
}


def stored(pve, result, key):
    return fields_of(key, config_of(pve, result)[key])


def disk(**fields):
    return {"disks": [{"slot": "scsi0", **fields}]}


def nic(**fields):
    return {"nics": [{"slot": "net0", **fields}]}


@both_versions
@pytest.mark.parametrize("way", ["create", "clone", "update"])
def test_fields_merge_with_the_options_and_a_rerun_changes_nothing(pve, way):
    task = {"name": "web01", "storage": "shared", **TUNED} if way == "create" else {**WEB, **TUNED}
    if way == "update":
        vm(pve, **WEB)
    predicted, made = vm(pve, **task, check=True), vm(pve, **task)
    assert len(predicted["steps"]) == len(made["steps"])
    limits = {"aio": "native", "mbps_rd": "50", "mbps_rd_max": "62.5", "iops": "900", "size": "8G"}
    assert stored(pve, made, "scsi0").items() >= {**limits, "discard": "on", "product": "Fast disk"}.items()
    assert stored(pve, made, "net0").items() >= {"rate": "12.5", "trunks": "10;100-102", "queues": "4"}.items()
    model = "x86-64-v2-AES" if way == "create" else "kvm64"
    assert stored(pve, made, "cpu") == {"cputype": model, "flags": "+aes;-pcid", "hidden": "1"}
    assert stored(pve, made, "agent") == {"enabled": "1", "fstrim_cloned_disks": "1"}
    assert stored(pve, made, "ide2")["file"].startswith("local-lvm:")
    smbios = stored(pve, made, "smbios1")
    assert (b64decode(smbios["serial"]), smbios["base64"]) == (b"ds=nocloud;s=http://a/,b", "1")
    assert smbios["uuid"] == made["uuid"]
    assert vm(pve, **{**task, "cpu": {"flags": ["-pcid", "+aes"]}})["steps"] == []

    vm(pve, name="web01", cpu={"flags": []}, **disk(mbps_rd=0, mbps_rd_max=0), **nic(rate=0, trunks=[]))
    left = {name for key in ("cpu", "scsi0", "net0") for name in stored(pve, made, key)}
    assert not left & {"flags", "mbps_rd", "mbps_rd_max", "rate", "trunks"}


REFUSED = [
    ({**disk(aio="native"), "config": {"scsi0.aio": "threads"}}, "scsi0.aio is given twice"),
    ({**disk(serial="a"), "config": {"scsi0.serial": "b"}}, "scsi0.serial is given twice"),
    ({**disk(discard=True), "config": {"scsi0.discard": False}, "state": "template"}, "A template has default"),
    ({"config": {"net0.rate": 1}, "unset": ["net0.rate"]}, "net0.rate is given twice"),
    ({"config": {"cpu.hidden": 1}, "unset": ["cpu"]}, "cpu.hidden is given twice"),
    ({"config": {"cpu": "host", "cpu.hidden": 1}}, "also has the whole of cpu"),
    ({"config": {"scsi1.aio": "native"}}, "is to have no scsi1"),
    ({"config": {"scsi1.serial": "a"}}, "is to have no scsi1"),
    ({"config": {"ipconfig1.ip": "dhcp"}}, "is to have no net1"),
    ({**disk(state="destroyed"), "config": {"scsi0.ro": 1}}, "is to have no scsi0"),
    ({"config": {"scsi0.iothreads": 1}}, "Did you mean iothread?"),
    ({"config": {"cores.count": 1}}, "no key that has fields"),
    ({"config": {"scsi0.size": "9G"}}, "Use an entry of disks"),
    ({"config": {"scsi0.aio": "fast"}}, "one of io_uring, native, threads"),
    *(({"config": {"scsi0.vendor": text}}, "not one value") for text in ("a,b", "a=b", "a\nb", "", {"a": 1})),
    ({"config": {"rng0.period": 1}}, "would have no source"),
    ({"cpu": {"flags": ["aes"]}}, "+ or -"),
    ({"disks": [{"slot": "virtio0", "size": 1, "ssd": True}]}, "virtio0 has no field 'ssd'"),
    (disk(mbps=-1), "not negative"),
    (disk(mbps=1, mbps_wr=1), "both mbps and mbps_wr"),
    (disk(mbps_max=1), "mbps_max without mbps"),
    (disk(iops=9, iops_max=5), "iops_max below iops"),
    ({"cpu": {"flags": ["+aes", "-aes"]}}, "both +aes and -aes"),
    ({"config": {"scsi0.queues": 1}}, "from 2 up"),
    ({"config": {"ipconfig0.gw": "127.20.0.1"}}, "gw without a static ip"),
    ({"config": {"machine.viommu": "intel"}}, "without q35"),
    ({"config": {"net0.gateway": "127.20.0.1"}}, "that is ipconfig0.gw"),
    ({"unset": ["net0.vlan"]}, "that is net0.tag"),
    (disk(aio="native", cache="writeback"), "would not start"),
    *((nic(trunks=[text]), "VLAN ids from 1 to 4094") for text in ("4095", "20-10")),
    ({"cloud_init": {"drive_storage": "shared"}, "config": {"ide2": "shared:cloudinit"}}, "Both config.ide2 and"),
    ({"cloud_init": {"drive_storage": "nowhere"}}, "nowhere"),
]


def test_what_cannot_work_is_refused_before_the_clone(pve, subtests):
    for options, words in REFUSED:
        with subtests.test(words):
            assert words in vm_failure(pve, **WEB, **options)["msg"]
    assert writes(pve) == []


@pytest.mark.parametrize(
    ("options", "pending"),
    [
        ({**disk(mbps=5, iops_rd=9), **nic(rate=1, trunks=[5]), "config": {"agent.fstrim_cloned_disks": 1}}, []),
        ({**disk(aio="threads"), "cpu": {"flags": ["+aes"]}}, ["cpu", "scsi0"]),
        ({"config": {"agent.freeze-fs": False}}, ["agent"]),
        # Proxmox by itself would record this one as in force.
        ({"config": {"scsi0.werror": "stop"}}, ["scsi0"]),
    ],
)
def test_what_a_running_vm_takes_at_once(pve, options, pending):
    vm(pve, **WEB, state="started")
    assert [vm(pve, **WEB, **options, check=check)["pending"] for check in (True, False)] == [pending, pending]
    assert vm(pve, **WEB, **options)["steps"] == []


@pytest.mark.parametrize("field", ["scsi0.werror", "scsi0.serial"])
def test_removing_a_field_that_the_guest_still_has_waits_for_a_restart(pve, field):
    vm(pve, **WEB, state="started", config={field: "stop"})
    assert [vm(pve, **WEB, unset=[field], check=check)["pending"] for check in (True, False)] == [["scsi0"]] * 2
    assert vm(pve, **WEB, unset=[field])["steps"] == []


def test_an_address_given_as_a_field_brings_the_drive_that_carries_it(pve):
    made = vm(pve, name="web01", storage="shared", **nic(bridge="vmbr0"), config={"ipconfig0.ip": "dhcp"})
    assert "cloudinit" in config_of(pve, made)["ide2"]


def test_the_drive_of_a_running_vm_moves_with_a_restart(pve):
    task = {**WEB, "cloud_init": {"drive_storage": "local-lvm"}}
    vm(pve, **WEB, state="started")
    assert vm_failure(pve, **task)["code"] == "restart_needed"
    assert vm(pve, **task, restart_if_pending=True)["steps"] == ["shut down", "move ide2 to local-lvm", "start"]


def test_a_trunk_needs_the_right_to_each_vlan(pve):
    task = {**WEB, **nic(trunks=["10-12"])}
    vm(pve, **WEB)
    pve.cluster.grant(pve.env["PROXMOX_USER"], ["SDN.Audit"], "/sdn/zones/localnetwork/vmbr0/11")
    [problem] = planned(pve, [task])["problems"]
    assert "SDN.Use on /sdn/zones/localnetwork/vmbr0/11" in problem["cause"]
    assert "/sdn/zones/localnetwork/vmbr0/11" in vm_failure(pve, **task)["msg"]

    for path, privilege in (("", "SDN.Audit"), ("/10", "SDN.Use"), ("/11", "SDN.Use"), ("/12", "SDN.Use")):
        pve.cluster.grant(pve.env["PROXMOX_USER"], [privilege], f"/sdn/zones/localnetwork/vmbr1{path}")
    asked = [{**WEB, **nic(bridge="vmbr1", trunks=[text])} for text in ("10-12", "10-13", "2-4094")]
    causes = [" ".join(each["cause"] for each in planned(pve, [one])["problems"]) for one in asked]
    assert [re.findall(r"SDN.Use on /sdn/zones/localnetwork/([\w/]+)", each) for each in causes] == [
        [],
        ["vmbr1/13"],
        ["vmbr1"],
    ]


def test_layers_merge_fields_and_the_plan_names_the_layer_at_fault(pve):
    layers = {
        "provision_vm": {"name": "web01", "config": {"scsi0.werror": "stop", "scsi1.werror": "stop"}},
        "provision_vm__web": {"config": {"scsi0.rerror": "stop"}},
    }
    vm(pve, **WEB)
    wrong = merge_layers(layers)
    [problem] = planned(pve, [wrong.options], origins=[wrong.origins])["problems"]
    assert problem["cause"].endswith("is to have no scsi1. It is set in provision_vm.")
    right = merge_layers({**layers, "provision_vm__x": {"config": {"scsi1.werror": None}}})
    [change] = planned(pve, [right.options])["plan"]["vms"][0]["changes"]
    assert change["after"] == change["before"].replace("size=4G", "rerror=stop,size=4G,werror=stop")


def test_addresses_given_as_fields_clash_too(pve):
    twins = [{**WEB, "name": name, "config": {"ipconfig0.ip": "127.20.0.30/16"}} for name in ("a", "b")]
    assert {each["code"] for each in planned(pve, twins)["problems"]} == {"duplicate_address"}


def test_a_rebuilt_disk_has_its_old_fields_and_the_declared_ones(tmp_path):
    with with_templates(tmp_path) as pve:
        made = create(pve, config={"scsi0.rerror": "stop"})
        _entry, job = rebuild(pve, {**NEW, "config": {"scsi0.werror": "stop"}})
        boot = stored(pve, made, "scsi0")
        assert (job.failure, "base-9101" in boot["file"], boot["rerror"], boot["werror"]) == (
            None,
            True,
            "stop",
            "stop",
        )


def test_import_keeps_a_disks_entry_whatever_its_fields(pve, tmp_path):
    for vmid in range(100, 107):
        more = {"scsi1": f"shared:{vmid}/vm-{vmid}-disk-1.raw,size=1G,werror=stop"} if vmid < 106 else {}
        boot = f"local-lvm:vm-{vmid}-disk-0,size=8G,aio=native,mbps=0,bps_rd=5,rerror=stop,wwn=0x5000c50015ea71ad"
        put(pve, vmid, name=f"vm{vmid}", scsi0=boot, cpu="host,flags=+aes,hidden=1", **more)
    found = imported(pve, tmp_path / "fleet.yml")
    last = declarations(tmp_path / "fleet.yml")["vm106"]
    assert last["disks"] == [{"slot": "scsi0", "size": "8G", "storage": "local-lvm", "aio": "native", "mbps": 0}]
    assert last["cpu"] == {"type": "host", "flags": ["+aes"]}
    assert last["config"] == {"cpu.hidden": 1, "scsi0.rerror": "stop", "scsi0.wwn": "0x5000c50015ea71ad"}
    assert "Not declared, and left alone: scsi0.bps_rd." in found.inventory
    # What a new host may inherit is written once.
    assert [found.inventory.count(name) for name in ("scsi0.rerror", "scsi0.wwn", "scsi1.werror")] == [1, 7, 6]
