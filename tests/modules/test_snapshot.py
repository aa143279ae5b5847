"""The snapshot module against the simulator."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from lab.pve.access import usual_privileges
from support.ansible import playbook
from support.forks import confine_to_pool
from support.modules import both_versions, call, writes
from support.waiting import until

VM = "/nodes/pve1/qemu/100"


@pytest.fixture
def site(pve):
    """A stopped VM named web, and a token that may take snapshots."""
    grant(pve, *usual_privileges(pve.cluster.version), "VM.Snapshot")
    pve.cluster.call("POST", "/nodes/pve1/qemu/9000/clone", newid=100, name="web")
    return pve


def grant(site, *privileges):
    site.cluster.grant(site.env["PROXMOX_USER"], privileges, "/")


def start(site):
    site.cluster.call("POST", f"{VM}/status/start")


def attempt(site, **options):
    return call(SNAPSHOT, site.env, **{"name": "web", "snapshot": "one", **options})


def snapshot(site, **options):
    """Run in check mode and for real, and expect the first to have foretold the second."""
    mark = len(site.requests())
    predicted = attempt(site, check=True, **options)
    assert not predicted.get("failed"), predicted["msg"]
    assert writes(site, mark) == []
    result = attempt(site, **options)
    assert timeless(result) == timeless(predicted)
    return result


def timeless(result):
    blank = {"time": None, "age_seconds": None}
    return {**result, "snapshots": [each | blank for each in result.get("snapshots", [])]}


def stored(site):
    return {each["name"]: each for each in site.cluster.call("GET", f"{VM}/snapshot") if each["name"] != "current"}


def tasks(site, kind):
    return site.cluster.call("GET", "/nodes/pve1/tasks", source="all", typefilter=kind)


def test_a_snapshot_is_taken_once(site):
    first = snapshot(site, description="Before the upgrade\n")
    headers = {"before_header": "web", "after_header": "web"}
    assert first["diff"] == {"before": {}, "after": {"snapshot": "one", "description": "Before the upgrade"}, **headers}
    assert stored(site)["one"]["description"] == "Before the upgrade"
    mark = len(site.requests())
    assert not snapshot(site, description="Before the upgrade\n")["changed"]
    assert not snapshot(site, name=None, vmid=100)["changed"]
    assert writes(site, mark) == []


def test_the_description_converges_without_a_new_snapshot(site):
    snapshot(site, description="old")
    assert snapshot(site, description="new")["diff"]["before"] == {"description": "old"}
    assert stored(site)["one"]["description"] == "new"
    assert snapshot(site, description="")["changed"]
    assert stored(site)["one"]["description"] == ""
    assert len(tasks(site, "qmsnapshot")) == 1


def test_removal_relinks_the_history(site):
    for name in ("one", "two", "three"):
        snapshot(site, snapshot=name)
    result = snapshot(site, snapshot="two", state="absent")
    assert [(each["name"], each["parent"]) for each in result["snapshots"]] == [("one", None), ("three", "one")]
    assert not snapshot(site, snapshot="two", state="absent")["changed"]
    assert snapshot(site, name="gone", state="absent")["status"] == "absent"


def test_ram_that_cannot_be_saved_is_a_warning(site):
    assert "holds no RAM" in snapshot(site, ram=True)["warnings"][0]
    start(site)
    again = snapshot(site, ram=True)
    assert not again["changed"]
    assert "exists without RAM" in again["warnings"][0]


@pytest.mark.parametrize(
    ("running", "wish", "status"),
    [(True, None, "running"), (False, None, "stopped"), (True, False, "stopped"), (False, True, "running")],
)
@both_versions
def test_a_rollback_restores_the_config_and_the_power_state(site, running, wish, status):
    snapshot(site)
    site.cluster.call("PUT", f"{VM}/config", memory=4096)
    if running:
        start(site)
    result = snapshot(site, state="rolled_back", start=wish)
    assert (result["diff"]["before"]["memory"], result["diff"]["after"]["memory"]) == ("4096", "1024")
    assert site.cluster.call("GET", f"{VM}/config")["memory"] == "1024"
    assert site.cluster.call("GET", f"{VM}/status/current")["status"] == result["status"] == status


@both_versions
def test_a_snapshot_with_ram_resumes_the_vm(site):
    start(site)
    assert snapshot(site, ram=True)["snapshots"][0]["ram"]
    site.cluster.call("POST", f"{VM}/status/stop")
    assert attempt(site, state="rolled_back", start=False)["code"] == "invalid_option"
    assert tasks(site, "qmrollback") == []
    assert snapshot(site, state="rolled_back")["status"] == "running"


def test_a_rollback_shows_no_password(site):
    site.cluster.call("PUT", f"{VM}/config", ostype="win11")
    site.cluster.call("PUT", f"{VM}/config", cipassword="Plain-text-1")
    snapshot(site)
    assert "Plain-text-1" not in json.dumps(snapshot(site, state="rolled_back"))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"name": None}, "invalid_option"),
        ({"snapshot": "1.2"}, "invalid_option"),
        ({"snapshot": "Pending"}, "invalid_option"),
        ({"snapshot": "current", "state": "absent"}, "invalid_option"),
        ({"name": "gone"}, "vm_not_found"),
        ({"name": "other", "vmid": 100}, "vmid_taken"),
        ({"name": "debian-13"}, "vm_is_template"),
        ({"state": "rolled_back"}, "snapshot_not_found"),
    ],
)
def test_mistakes_are_refused_before_any_write(site, options, code):
    assert attempt(site, **options)["code"] == code
    assert writes(site) == []


def test_a_raw_file_is_refused_before_any_write(site):
    site.cluster.call("POST", f"{VM}/config", scsi1="shared:1,format=raw")
    result = attempt(site)
    assert result["code"] == "snapshot_unsupported"
    assert "scsi1" in result["cause"]
    assert writes(site) == []


@both_versions
def test_a_missing_privilege_is_named(site):
    grant(site, "VM.Audit")
    result = attempt(site)
    assert result["code"] == "permission_denied"
    assert "VM.Snapshot" in result["fix"]


def test_a_half_removed_snapshot_counts_neither_as_present_nor_as_absent(site):
    snapshot(site)
    site.cluster.state.task_failures["qmdelsnapshot"] = ["lvremove failed"]
    assert attempt(site, state="absent")["code"] == "task_failed"
    assert attempt(site, timeout=0)["code"] == "vm_locked"
    del site.cluster.state.vms[100].config["lock"]
    assert attempt(site)["code"] == attempt(site, state="rolled_back")["code"] == "snapshot_incomplete"
    assert snapshot(site, state="absent")["changed"]
    assert site.cluster.state.vms[100].snapshots == {}


@pytest.mark.parametrize("drop", ["before", "after"])
def test_each_write_happens_once_when_its_answer_is_lost(site, drop):
    start(site)
    for method, where, options in [
        ("POST", "/snapshot$", {}),
        ("PUT", "/one/config$", {"description": "new"}),
        ("POST", "/rollback$", {"state": "rolled_back"}),
        ("DELETE", "/one$", {"state": "absent"}),
    ]:
        site.cluster.inject(method, where, drop=drop)
        result = snapshot(site, **options)
        assert (result["changed"], result["status"]) == (True, "running")
    assert [len(tasks(site, kind)) for kind in ("qmsnapshot", "qmrollback", "qmdelsnapshot")] == [1, 1, 1]


def test_a_rollback_that_failed_unheard_is_reported_and_not_repeated(site):
    snapshot(site)
    site.cluster.state.task_failures["qmrollback"] = ["no space left"]
    site.cluster.inject("POST", "/rollback$", drop="after")
    result = attempt(site, state="rolled_back")
    assert result["code"] == "task_failed"
    assert "no space left" in result["cause"]
    assert len(tasks(site, "qmrollback")) == 1


@both_versions
def test_a_failed_start_still_reports_the_rollback(site):
    snapshot(site)
    site.cluster.fail_task("qmstart", "start failed: QEMU exited with code 1", times=2)
    result = attempt(site, state="rolled_back", start=True)
    assert (result["code"], result["changed"]) == ("task_failed", True)
    assert result["steps"] == ["roll back to the snapshot one"]


def test_two_runs_at_once_take_one_snapshot(site):
    site.cluster.set_timing(task=0.3, fork=0.01)
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda _run: attempt(site), range(2)))
    assert [result.get("msg") for result in results] == [None, None]
    assert sorted(result["changed"] for result in results) == [False, True]


def test_through_ansible_in_process_and_as_a_process(site):
    steps = [
        {"drawbridge.proxmox.snapshot": {"name": "web", "snapshot": "one", "state": state}, "vars": variables}
        for state, variables in (("present", {}), ("absent", {"proxmox_in_process": False}))
    ]
    run = playbook(site.env, [{"hosts": "localhost", "gather_facts": False, "tasks": steps}])
    assert [each.status for each in run.results] == ["changed"] * 2, run.output
    assert [each.result["current"] for each in run.results] == ["one", None]


def test_an_old_snapshot_is_kept_or_rolled_back_to_with_its_age(site):
    assert "age" not in snapshot(site)
    assert (snapshot(site)["age"], snapshot(site)["warnings"]) == ("less than a minute", [])
    saved = site.cluster.state.vms[100].snapshots["one"]
    saved["snaptime"] = str(int(saved["snaptime"]) - 31 * 86400)
    for state in ("present", "rolled_back"):
        result = snapshot(site, state=state)
        assert result["age"] == "31 days" and "is 31 days old" in result["warnings"][0]


def test_a_snapshot_that_was_taken_again_during_a_wait_is_not_removed(site):
    snapshot(site)
    site.cluster.inject("DELETE", "/snapshot/one", message="VM is locked (snapshot)")
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(attempt, site, state="absent")
        until(lambda: any(request.startswith("DELETE") for request in writes(site)))
        site.cluster.state.vms[100].snapshots["one"]["snaptime"] = "1"
    assert removal.result()["code"] == "vm_changed"


def test_a_vm_that_the_token_cannot_see_is_not_said_to_be_absent(site):
    confine_to_pool(site, "web")
    result = call(SNAPSHOT, site.env, name="web", snapshot="old", state="absent")
    assert (result["status"], "cannot see every VM" in result["warnings"][0]) == ("not visible", True)
