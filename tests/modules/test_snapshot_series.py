"""Listing and expiring snapshots, whose they are, and a rollback that waits."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.ages import parse_age
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.info import SNAPSHOT_INFO
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from support.modules import call, vm, writes
from support.patch import PATH, stored, with_a_vm

DAY = 86400
# By their age in days. Neither the names nor the order of taking tell it.
SERIES = {"auto-b": 40, "manual": 30, "auto-d": 1, "Auto-x": 25, "auto-a": 20, "my-auto-y": 15, "auto-c": 10}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with with_a_vm(tmp_path_factory.mktemp("series")) as site:
        yield site


@pytest.fixture
def site(cluster):
    stored(cluster).snapshots.clear()
    stored(cluster).config.pop("parent", None)
    for name, days in SERIES.items():
        cluster.cluster.call("POST", f"{PATH}/snapshot", snapname=name)
        saved = stored(cluster).snapshots[name]
        saved["snaptime"] = str(int(saved["snaptime"]) - days * DAY)
    return cluster


def snapshot(site, **options):
    return call(SNAPSHOT, site.env, **{"name": "db", **options})


def test_the_list_has_the_oldest_first_with_their_age(site):
    listed = call(SNAPSHOT_INFO, site.env, name="db", prefix="auto-", owner="lab")
    ages = [(each["name"], each["age"], each["age_seconds"] // DAY) for each in listed["snapshots"]]
    assert ages == [
        ("auto-b", "40 days", 40),
        ("auto-a", "20 days", 20),
        ("auto-c", "10 days", 10),
        ("auto-d", "1 day", 1),
    ]
    assert (listed["changed"], len(call(SNAPSHOT_INFO, site.env, vmid=100)["snapshots"])) == (False, len(SERIES))
    assert call(SNAPSHOT_INFO, site.env, name="gone")["code"] == "vm_not_found"


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ({"keep": 2}, "ba"),
        ({"keep": 0}, "bacd"),
        ({"keep": 5}, ""),
        ({"older_than": "2w"}, "ba"),
        ({"older_than": "2w", "keep": 3}, "b"),
        ({"older_than": "30d", "keep": 1}, "b"),
        ({"state": "present", "snapshot": "auto-new", "keep": 2}, "bac"),
        ({"state": "present", "snapshot": "auto-new", "older_than": "0s"}, "bacd"),
        ({"state": "present", "snapshot": "auto-b", "keep": 1}, "ac"),
    ],
)
def test_what_expires(site, options, gone):
    options, mark = {"state": "absent", "prefix": "auto-", **options}, len(site.requests())
    predicted = snapshot(site, check=True, **options)
    assert writes(site, mark) == []
    result = snapshot(site, **options)
    assert [step[-1] for step in result["steps"] if step.startswith("remove")] == list(gone)
    assert set(SERIES) - set(stored(site).snapshots) == {f"auto-{each}" for each in gone}
    assert (predicted["steps"], snapshot(site, **options)["changed"]) == (result["steps"], False)


def test_nothing_expires_for_a_snapshot_that_failed_or_is_half_there(site):
    site.cluster.fail_task("qmsnapshot", "no space left")
    assert snapshot(site, snapshot="auto-new", prefix="auto-", keep=1)["steps"] == []
    stored(site).snapshots["auto-d"]["snapstate"] = "prepare"
    result = snapshot(site, state="absent", prefix="auto-", keep=1)
    assert ({"auto-c", "auto-d"} <= set(stored(site).snapshots), "auto-d" in result["warnings"][0]) == (True, True)


def test_mistakes_are_refused_before_any_write(site):
    mistakes = [
        {},
        {"keep": 1},
        {"snapshot": "manual", "keep": 1},
        {"prefix": "auto-"},
        *({"prefix": prefix, "keep": 1} for prefix in ("", "*", "auto-*")),
        {"prefix": "auto-", "keep": -1},
        *({"prefix": "auto-", "older_than": age} for age in (14, "3m", "-1d", "1.5d", "", "1 month")),
        {"state": "present", "prefix": "auto-", "keep": 1},
        {"state": "rolled_back", "snapshot": "manual", "prefix": "auto-", "keep": 1},
        {"state": "rolled_back", "snapshot": "manual", "wait": True, "start": False},
        {"snapshot": "manual", "wait": True},
    ]
    mark = len(site.requests())
    assert [
        each for each in mistakes if snapshot(site, **{"state": "absent", **each}).get("code") != "invalid_option"
    ] == []
    assert writes(site, mark) == []


def test_ages():
    texts = ("90s", "5min", "12 Hours", " 1 day", "2w")
    assert list(map(parse_age, texts)) == [90, 300, 43200, DAY, 14 * DAY]


def test_another_owners_vm_of_that_name_is_passed_over(site):
    theirs = vm(site, name="db", owner="other", vmid=200)
    assert snapshot(site, owner="other", snapshot="theirs")["vmid"] == theirs["vmid"]
    assert snapshot(site, vmid=100, owner="other", state="absent", prefix="auto-", keep=0)["code"] == "vm_not_owned"
    assert call(SNAPSHOT_INFO, site.env, name="db", owner="lab")["vmid"] == 100
    vm(site, vmid=200, owner="other", state="absent")


def test_a_rollback_that_waits_starts_the_vm_and_fails_if_the_guest_stays_silent(site, monkeypatch):
    options = {"snapshot": "auto-c", "state": "rolled_back", "wait": True, "timeout": 1}
    site.cluster.call("POST", f"{PATH}/status/stop")
    assert snapshot(site, **options)["steps"][1:] == ["start", "wait for the guest"]
    state = site.cluster.state
    monkeypatch.setattr(state.storages.find("pve1", stored(site).drives()["scsi0"].file), "image", None)
    silent = snapshot(site, **options)
    assert (silent["code"], silent["changed"]) == ("guest_agent_silent", True)
    stored(site).snapshots["auto-c"]["agent"], mark = "0", len(site.requests())
    assert (snapshot(site, **options)["code"], writes(site, mark)) == ("guest_not_observable", [])
