"""One VM's patch against the simulator: what is rolled back, what is removed, and what never is."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from lab.pve.access import usual_privileges
from support.modules import call, in_this_process, vm, writes
from support.patch import DB, PATH, disk, forecast, patch, stored, with_a_vm
from support.roll import fail, interrupt, take_turn

pytestmark = in_this_process
ROLLED_BACK = "It was rolled back, and has passed its checks since."


@pytest.fixture
def site(request, tmp_path):
    with with_a_vm(tmp_path, getattr(request, "param", 9)) as pve:
        yield pve


def writing(site, word, *then):
    """Tasks that write a word to the disk, and then do more."""
    return lambda: [disk(site).append(word), *(each() for each in then)]


def take(site, name, **more):
    site.cluster.call("POST", f"{PATH}/snapshot", snapname=name, **more)


def cut_in_its_tasks(site):
    with pytest.raises(KeyboardInterrupt):
        patch(site, writing(site, "half", interrupt))
    return next(reversed(stored(site).snapshots))


def rollbacks(site):
    return [each for each in writes(site) if each.endswith("/rollback")]


@pytest.mark.parametrize("site", [8, 9], indirect=True)
def test_only_its_own_snapshot_is_rolled_back_to_or_removed(site):
    config, real = dict(stored(site).config), cut_in_its_tasks(site)
    marked = stored(site).snapshots[real]["description"]
    assert patch(site).failure is None
    lookalikes = {
        "mine": marked.replace(real, "mine"),
        "drawbridge-patch-000000000000": "",
        "drawbridge-patch-111111111111": marked,
        real: marked.replace("vmid=100", "vmid=101"),
    }
    for name, description in lookalikes.items():
        take(site, name, description=description)
    failed = patch(site, writing(site, "bad"), before=writing(site, "drained"), after=fail)
    assert (failed.outcome, disk(site), stored(site).running) == (ROLLED_BACK, ["half", "drained"], True)
    assert rollbacks(site) == [f"POST {PATH}/snapshot/{failed.patch['snapshot']}/rollback"]
    assert patch(site, writing(site, "good")).failure is None
    assert (disk(site)[-1], list(stored(site).snapshots)) == ("good", list(lookalikes))
    assert {key for key, value in stored(site).config.items() if config.get(key) != value} == {"parent", "vmgenid"}


def test_an_interrupted_patch_is_named_and_its_snapshot_outlasts_every_failure(site):
    old = cut_in_its_tasks(site)
    stored(site).snapshots[old]["snaptime"] = str(int(stored(site).snapshots[old]["snaptime"]) - 3 * 86400)
    disk(site).append("three days of work")
    entry = forecast(site, job=None)
    [notice] = entry["notices"]
    assert (entry["unfinished"], notice["code"]) == ("patch", "patch_unfinished") and "half patched" in notice["cause"]
    assert f"{old}, which is 3 days old" in notice["fix"] and f"snapshot={old} state=rolled_back" in notice["fix"]
    assert call(PROVISION, site.env, **DB)["code"] == "patch_unfinished"
    assert take_turn(site, "restart", DB, {**entry, "rebuild": None}).failure["code"] == "patch_unfinished"
    assert call(SNAPSHOT, site.env, name="db", state="absent", prefix="d", keep=0)["steps"] == []
    failed = patch(site, writing(site, "bad", fail))
    assert (disk(site), list(stored(site).snapshots)) == (["half", "three days of work"], [old])
    assert f"snapshot={old} state=rolled_back" in failed.advice
    [notice] = forecast(site, job=None)["notices"]
    assert notice["code"] == "patch_snapshot_left" and f"{old} from a patch, which is 3 days old" in notice["cause"]
    assert forecast(site)["roll"][-1] == f"remove the snapshot {old}"
    assert (patch(site).failure, stored(site).snapshots) == (None, {})


def test_a_host_that_is_declared_off_is_given_up(site):
    old, off = cut_in_its_tasks(site), {**DB, "state": "stopped"}
    assert forecast(site, off)["roll"] is None
    assert take_turn(site, "up", off, {**forecast(site, off, None), "rebuild": None}).failure is None
    assert (forecast(site, off, None)["unfinished"], list(stored(site).snapshots)) == (None, [old])


def test_a_run_that_another_has_overtaken_rolls_nothing_back(site):
    first = patch(site, writing(site, "first", lambda: cut_in_its_tasks(site), fail))
    assert (disk(site), rollbacks(site)) == (["first", "half"], []) and "another patch has begun" in first.outcome


def test_a_snapshot_that_someone_removed_is_not_replaced_by_an_older_one(site):
    old = cut_in_its_tasks(site)

    def remove():
        site.cluster.call("DELETE", f"{PATH}/snapshot/{stored(site).config['parent']}")

    job = patch(site, remove, after=fail)
    assert (rollbacks(site), list(stored(site).snapshots)) == ([], [old]) and "has been removed" in job.outcome


def test_a_failure_before_the_tasks_rolls_nothing_back(site):
    drained = patch(site, before=fail)
    site.cluster.fail_task("qmsnapshot", "no space left")
    full = patch(site)
    assert [(each.failed_in, each.outcome) for each in (drained, full)] == [
        (phase, "It was not patched.") for phase in ("roll_before", "its snapshot")
    ]
    assert (rollbacks(site), stored(site).snapshots, forecast(site)["unfinished"]) == ([], {}, "restart")


def test_another_vms_disk_has_to_be_gone_by_the_end_of_the_drain(site):
    vm(site, name="volumes", vmid=999, disks=[{"slot": "scsi0", "size": 1, "storage": "shared"}])
    stored(site).config["scsi1"] = site.cluster.state.vms[999].config["scsi0"]
    assert (patch(site).failure["code"], stored(site).snapshots) == ("disk_not_owned", {})
    assert patch(site, before=lambda: stored(site).config.pop("scsi1")).failure is None


@pytest.mark.parametrize("death", ["stopped", "guest-panicked"])
def test_a_guest_that_dies_without_a_failing_task_is_rolled_back(site, death):
    def die():
        site.cluster.call("POST", f"{PATH}/status/stop") if death == "stopped" else site.cluster.halt(100, death)

    job = patch(site, writing(site, "bad", die))
    assert (job.failure["code"], job.outcome, disk(site)) == ("vm_not_running", ROLLED_BACK, [])
    assert stored(site).qmp_status == "running"


def test_a_rollback_keeps_pending_changes_and_the_records_follow_the_disk_and_the_config(site):
    vm(site, name="db", owner="lab", cpu={"cores": 2}, tags=["old"], keep_other_tags=True)
    notes = stored(site).config["description"]

    def spoil():
        vm(site, name="db", owner="lab", state="restarted", tags=["new"], keep_other_tags=True)
        record = notes.rpartition("\n")[2].replace(": v1", " boot: v1") + " cloud_init=failed"
        site.cluster.call("PUT", f"{PATH}/config", description=f"{record}\n\n{stored(site).config['description']}")

    assert patch(site, spoil, after=fail).outcome == ROLLED_BACK
    assert (stored(site).pending, stored(site).config["description"]) == ({"cores": "2"}, notes)


def test_ha_is_told_before_the_plug_is_pulled(site):
    site.cluster.manage_with_ha(100)
    site.cluster.set_timing(qmrollback=0.2)
    job = patch(site, writing(site, "bad", fail))
    assert (job.outcome, disk(site), stored(site).ha_state, stored(site).running) == (ROLLED_BACK, [], "started", True)


def test_on_zfs_a_newer_snapshot_of_someone_elses_stays_and_so_does_the_way_back(site):
    site.cluster.add_storage("tank", "zfspool")
    vm(site, name="db", disks=[{"slot": "scsi0", "storage": "tank"}])
    site.cluster.manage_with_ha(100)
    job = patch(site, writing(site, "bad", lambda: take(site, "hourly"), fail))
    assert "could not be rolled back" in job.outcome and "followed by hourly" in job.outcome
    assert (list(stored(site).snapshots), stored(site).running) == ([job.patch["snapshot"], "hourly"], True)
    assert "may not have been rolled back" in forecast(site)["notices"][0]["cause"]


def test_a_snapshot_that_cannot_go_never_costs_a_good_patch(site):
    warnings = []
    site.cluster.inject("DELETE", "/snapshot/", message="snapshot needed by replication job '100-0'")
    assert patch(site, warnings=warnings).failure is None and "stays until its next patch" in warnings[0]
    site.cluster.inject("DELETE", "/snapshot/", message="Failed to obtain guest migration lock - replication running?")
    assert (patch(site).failure, stored(site).snapshots) == (None, {})
    site.cluster.fail_task("qmdelsnapshot", "lvremove failed")
    job = patch(site, writing(site, "good"))
    assert (job.failed_in, disk(site), rollbacks(site)) == ("its clean-up", ["good"], [])
    assert "qm unlock 100" in forecast(site)["problems"][0]["fix"]
    del stored(site).config["lock"]
    assert (patch(site).failure, stored(site).snapshots) == (None, {})


def test_a_backup_delays_a_patch_but_does_not_keep_it_out_of_the_plan(site):
    site.cluster.set_backup(100, True)
    assert forecast(site)["roll"] == ["take a snapshot", "run patch_tasks", "pass its checks", "remove that snapshot"]
    site.cluster.set_backup(100, False)
    site.cluster.inject("POST", "/rollback", message="VM is locked (backup)")
    assert patch(site, fail).outcome == ROLLED_BACK


def test_what_the_plan_refuses(site):
    def codes():
        return [each["code"] for each in forecast(site)["problems"]]

    site.cluster.grant(site.env["PROXMOX_USER"], usual_privileges(9) - {"VM.Snapshot"}, "/")
    assert codes() == ["permission_denied"]
    for drive in ("/dev/disk/by-id/ata-example", "shared:100/vm-100-disk-9.raw"):
        stored(site).config["scsi1"] = drive
        assert codes() == ["snapshot_unsupported"]
