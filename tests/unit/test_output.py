"""The texts that a run prints."""

from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.diffs import headed
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.findings import CHECKS
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.progress import Progress, described, is_progress
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.steps import Configure, GrowDisk, diff
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.conclusion import _totals
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.importing.task import inventory_options
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.machines import summed_up, table
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.report import (
    _change,
    _step,
    _where,
    checks_report,
    failure_report,
    totals,
)
from lab.pve import figures

CLONING = ["create full clone of drive scsi0 (local:vm-1-disk-0)", "transferred 8.4 GiB of 20.0 GiB (42.07%)"]
MIGRATING = "2026-05-01 10:00:03 migration active, transferred {} of 4.0 GiB VM-state, 112.3 MiB/s"
DOWNLOADING = " 32768K ........ ........ ........ ........ 91% 82.4M 0s"
LOGS = {
    "a clone": (CLONING, "scsi0 42% of 20.0 GiB"),
    "its next disk": ([*CLONING, "create full clone of drive scsi1 (local:vm-1-disk-1)"], ""),
    "an import": (["transferred 0.0 B of 3.0 GiB (0.00%)"], "0% of 3.0 GiB"),
    "a mirror": (["drive-virtio1: transferred 1.0 GiB of 32.0 GiB (3.13%) in 9s"], "virtio1 3% of 32.0 GiB"),
    "memory": ([MIGRATING.format("512.0 MiB"), "xbzrle: send updates to 3 pages"], "memory 12% of 4.0 GiB"),
    "memory sent again": ([MIGRATING.format("6.1 GiB")], "memory 99% of 4.0 GiB"),
    "a stream": (["2026-05-01 10:00:03 1180762112 bytes (1.2 GB, 1.1 GiB) copied, 9 s, 131 MB/s"], "1.1 GiB copied"),
    "a download": ([DOWNLOADING, " 65536K ........ ..."], "91%"),
    "its end": ([DOWNLOADING, " 65536K ......                             100%  165M=0.8s"], "100%"),
    "one of unknown size": ([" 65536K ........ ........ ........ ........ 82.4M"], "64 MiB"),
    "a URL": (["downloading https://a:b@mirror/token/50%25.iso?k=v to /x", "Location: https://cdn/t [following]"], ""),
    "the lab's clone": (figures.of_a_disk("scsi0", 3 << 30, running=False), "95% of 3.0 GiB"),
    "the lab's move": (figures.of_a_disk("scsi0", 3 << 30, running=True), "scsi0 95% of 3.0 GiB"),
    "the lab's migration": (figures.of_memory(2 << 30), "memory 95% of 2.0 GiB"),
    "the lab's download": (figures.of_a_download(), "100%"),
}


@pytest.mark.parametrize(("log", "expected"), LOGS.values(), ids=LOGS)
def test_only_figures_are_taken_from_a_log(log, expected):
    assert Progress().after(log).figures == expected


def test_a_task_is_named_in_plain_words_where_there_are_some():
    names = [described(f"UPID:pve1:1:2:3:{task}:ops@pve:") for task in ("qmmove:100", "download:a.iso", "imgcopy:")]
    assert names == ["the disk move of VM 100 on pve1", "the download of a.iso on pve1", "the task imgcopy on pve1"]
    assert list(map(is_progress, CLONING)) == [False, True]


CHANGES = {
    "few steps": (["set cores", "grow scsi0 to 40G"], None, "set cores; grow scsi0 to 40G"),
    "many": (["update the cloud-init record", "write user-data to local", "set cores"], None, "set cores (+2 more)"),
    "a long one": (["set " + ", ".join(["ipconfig0"] * 6)], None, "set ipconfig0, ipconfig0, ipconfig0, ..."),
    "a patch": (["take the snapshot drawbridge-patch-f79c3158f25e", "run patch_tasks"], "patch", "patch"),
    "a restart in up": (["shut down", "set cores", "start"], "up", "shut down; set cores; start"),
}


def machines(**by_host):
    return {host: summed_up({"provision_machine": each}, None, failed=False) for host, each in by_host.items()}


@pytest.mark.parametrize(("steps", "turn", "expected"), CHANGES.values(), ids=CHANGES)
def test_the_change_column_stays_short(steps, turn, expected):
    assert table(machines(db={"steps": steps}), {"db": turn}) == ["HOST  CHANGE", f"db    {expected}"]


def test_the_table_shows_what_waits_for_a_restart():
    assert table(machines(db={"pending": ["cores", "memory"]}, web={}), {}) == [
        "HOST  WAITS FOR RESTART",
        "db    cores, memory",
        "web   -",
        "db needs a restart. Run drawbridge.proxmox.restart: a reboot inside the guest is not enough.",
    ]


@pytest.mark.parametrize(("said", "expected"), [(None, "db"), ("db", "db"), ("db-prod", "db: db-prod")])
def test_a_diff_is_headed_with_its_host_once(said, expected):
    given = {"before": "", **({"before_header": said, "after_header": said} if said else {})}
    assert headed([given], "db") == [{"before": "", "before_header": expected, "after_header": expected}]


def test_a_new_seed_iso_is_called_that_and_its_hash_is_in_no_diff():
    seed = "local:iso/drawbridge-v1-100.66bc489f-33ede589b55f78d0-u_{}.iso,media=cdrom"
    hidden = seed.format("********")
    assert _change({"key": "ide2", "before": f"{hidden},size=68K", "after": hidden}, new=False) == "a new seed ISO"
    other = {"key": "ide2", "before": "local:iso/a.iso,media=cdrom,size=2G", "after": "local:iso/b.iso,media=cdrom"}
    assert _change(other, new=False) == "file local:iso/a.iso -> local:iso/b.iso"
    assert diff([Configure((), {"ide2": (None, seed.format("d6707f457309"))})])["after"] == {"ide2": hidden}


def test_only_the_checks_that_did_not_pass_are_named():
    checks = dict.fromkeys(CHECKS, "not needed") | {"token": "ok", "route": "ok", "nodes": "failed", "vms": "not run"}
    report = checks_report({"checks": checks, "problems": [], "notices": []})
    assert report == "2 checks passed. Failed: nodes. Not run: vms."


def test_a_failure_says_what_was_done_before_it():
    failure = {"cause": "It broke.", "fix": "Mend it.", "docs": "docs/errors.md#x", "changed": True, "steps": ["start"]}
    assert failure_report(failure) == "  It broke.\n  Fix: Mend it.\n  Done before that: start\n  See docs/errors.md#x"


def test_a_roll_does_not_repeat_the_failure_that_stopped_it():
    step = Failure("x", "It broke.", fix="Mend it.").in_cluster("a")
    stop = (
        Failure("roll_failed", "It stopped. It broke. Not begun: b.", fix="Mend it. Go on.").in_cluster("a").as_result()
    )
    told = failure_report(stop, [step]).splitlines()
    assert told[:2] == ["  Cluster a: It stopped. Not begun: b.", "  Fix: As above. Go on."]
    assert "It broke." in failure_report(stop) and "It broke." in failure_report(stop | {"code": "y"}, [step])


SEED = "local:iso/drawbridge-v1-{}-33ede589b55f78d0-u_********.iso,media=cdrom"
UNMADE = [
    ("scsi0", None, "shared:new.qcow2,size=80G", "80G on shared, format=qcow2"),
    ("scsi0", None, "lvm:new,discard=on,import-from=its image,size=20G", "20G on lvm, discard=on"),
    ("scsi0", None, "lvm:0,import-from=a.qcow2,size=8G", "8G on lvm, from a.qcow2"),
    ("scsi1", None, "shared:0.5,format=qcow2", "512M on shared, format=qcow2"),
    ("efidisk0", None, "lvm:1,efitype=4m", "a disk on lvm, efitype=4m"),
    ("ide2", None, "lvm:cloudinit", "a cloud-init drive on lvm"),
    ("ide2", None, SEED.format("new.new"), "a seed ISO on local"),
    ("ide2", None, SEED.format("105.new"), "a seed ISO on local"),
    ("cicustom", None, "user=local:snippets/drawbridge-v1-new.new-a-user.yaml", "user=a snippet on local"),
    ("scsi1", None, "lvm:vm-100-disk-1,size=2G", "lvm:vm-100-disk-1,size=2G"),
    ("description", None, "lvm:100", "lvm:100"),
    ("scsi1", "lvm:vm-1-disk-0,size=2G", "nfs:new.qcow2,size=2G", "storage lvm -> nfs, format raw -> qcow2"),
    ("scsi1", "zfs:base-9-disk-0/vm-1-disk-0", "zfs:new", "storage zfs -> zfs (a new copy)"),
]


@pytest.mark.parametrize(("key", "before", "after", "expected"), UNMADE)
def test_a_volume_that_is_yet_to_be_made_is_told_by_size_and_storage(key, before, after, expected):
    assert _change({"key": key, "before": before, "after": after}, new=before is None) == expected


def test_a_diff_has_a_new_disk_at_its_final_size():
    steps = [Configure((), {"scsi0": (None, "lvm:0,import-from=local:import/a.raw")}), GrowDisk("scsi0", None, 8 << 30)]
    assert diff(steps)["after"]["scsi0"] == "8G on lvm, from local:import/a.raw"


def test_the_totals_tell_a_restart_from_the_need_of_one():
    restarted = {"restart": True, "pending": [], "steps": [{"disruption": "restart"}]}
    waiting = {"restart": True, "pending": ["cores"], "steps": [{"disruption": None}]}
    plan = {
        "totals": _totals([]) | {"update": 3, "restart": 3},
        "vms": [restarted, waiting, waiting],
        "templates": [],
        "problems": [],
    }
    assert totals(plan) == "Plan: 3 to update, 1 to restart, 2 will need a restart."


def test_a_migration_is_headed_with_the_node_that_it_leaves():
    vm = {"vmid": 100, "node": "pve2", "placed": True, "changes": [{"key": "node", "before": "pve1", "after": "pve2"}]}
    assert list(_where(vm)) == ["VM 100 on pve1", "pve2 picked by load"]


def test_a_step_says_once_that_it_restarts():
    assert _step({"summary": "rename to a and restart", "disruption": "restart"}) == "rename to a  (restarts the guest)"


@pytest.mark.parametrize(
    ("file", "source", "expected"),
    [
        ("hosts/new.yml", "hosts", "-i hosts"),
        ("a b.yml", "hosts", "-i hosts -i 'a b.yml'"),
        ("a.yml", "none", "-i a.yml"),
    ],
)
def test_the_command_after_an_import_keeps_the_runs_inventory(tmp_path, monkeypatch, file, source, expected):
    (tmp_path / "hosts").mkdir()
    monkeypatch.chdir(tmp_path)
    assert inventory_options(Path(file), [str(tmp_path / source)]) == expected
