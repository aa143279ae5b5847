"""The playbook prune. Which VMs are orphans, and what a cut leaves, is in modules/test_prune.py."""

import json
from unittest.mock import patch

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.snippets.store import SnippetStore
from support.ansible import playbook
from support.cuts import Cut
from support.fleet import by_name, failures, inventory, plan
from support.modules import guests, vm, writes

PRUNE, ARMED = "drawbridge.proxmox.prune", ("-e", "confirm=true")
VM = {"clone": "debian-13", "node": "pve1"}
SEED = {"user_data": {"packages": ["nginx"]}}
AWX = ("-e", "awx_job_id=7")


@pytest.fixture
def lab(shared_lab):
    """The hosts a and b have their VMs, and gone is an orphan."""
    shared_lab.cluster.set_timing(task=0, fork=0)
    for each in guests(shared_lab):
        if each["name"] not in ("a", "b"):
            vm(shared_lab, vmid=each["vmid"], protection=False)
            vm(shared_lab, vmid=each["vmid"], state="absent")
    for name in ("a", "b", "gone"):
        vm(shared_lab, **VM, name=name, owner="lab")
    return shared_lab


def fleet(names="ab", **shared):
    return inventory({name: {"provision_vm": {**VM, "state": "stopped"}} for name in names}, **shared)


def names(lab):
    return sorted(each["name"] for each in guests(lab))


def files(lab):
    return sorted([*lab.dir.glob("nodes/*/**/drawbridge-*"), *lab.dir.glob("shared/**/drawbridge-*")])


def outcome(run):
    assert run.rc == 0, run.output
    return run.results[-1].result


def refusal(lab, hosts, *args):
    mark = len(lab.requests())
    run = playbook(lab.env, PRUNE, *ARMED, *args, inventory=hosts)
    assert (run.rc, writes(lab, mark)) == (2, []), run.output
    return failures(run)[0]


def test_it_lists_what_it_then_removes_and_keeps_all_else(lab, tmp_path):
    vm(lab, name="gone", state="started", cloud_init=SEED, disks=[{"slot": "scsi1", "size": 1, "storage": "shared"}])
    lab.cluster.manage_with_ha(vm(lab, name="gone")["vmid"])
    for name in ("undeclared", "former.example.com", "debian-14", "prod-app-1.example.com"):
        vm(lab, **VM, name=name, owner="lab")
    vm(lab, **VM, name="safe", owner="lab", protection=True)
    vm(lab, **VM, name="theirs", owner="other")
    vm(lab, **VM, name="unmarked")
    hosts = fleet(confirm=True, prune_limit=1, cloud_templates={"debian-14": {"url": "https://127.0.0.1/d.qcow2"}})
    hosts["all"]["hosts"] |= {"undeclared.example.com": {}, "later": {"provision_renamed_from": "former"}}
    hosts["all"]["hosts"] |= {"App_1": {}, "one": {}, "jump": {"provision_owner": "other"}}
    before, mark = names(lab), len(lab.requests())

    _run, document = plan(lab, hosts, tmp_path)
    listed = outcome(playbook(lab.env, PRUNE, inventory=hosts))
    checked = outcome(playbook(lab.env, PRUNE, *ARMED, "--check", inventory=hosts))
    assert (listed["changed"], checked["changed"], checked["vms"], writes(lab, mark)) == (
        False,
        False,
        listed["vms"],
        [],
    )
    assert {each["name"]: each["status"] for each in listed["vms"]} == {
        "gone": "would be removed",
        "safe": "kept: protected",
    }
    assert [name for name, each in by_name(document).items() if each["action"] == "orphan"] == ["gone", "safe"]
    assert listed["msg"][0].endswith("on pve1, owner lab): would be removed")
    assert all(any(file.name in line for line in listed["msg"]) for file in files(lab)) and len(files(lab)) == 2

    run = playbook(lab.env, PRUNE, *ARMED, *AWX, "-e", f"plan_digest={document['digest']}", inventory=hosts)
    assert outcome(run)["vms"] == [{**listed["vms"][0], "status": "removed"}, listed["vms"][1]]
    assert len(listed["vms"][0]["destroyed_volumes"]) >= 2
    assert [host for host, each in run.stats.items() if each["changed"]] == ["localhost"]
    assert (names(lab), files(lab)) == ([name for name in before if name != "gone"], [])


def test_one_hosts_dry_run_leaves_it_unarmed(lab):
    hosts, mark = fleet(), len(lab.requests())
    hosts["all"]["children"] = {"careful": {"vars": {"provision_dry_run": True}, "hosts": {"b": {}}}}
    result = outcome(playbook(lab.env, PRUNE, *ARMED, inventory=hosts))
    assert ([each["status"] for each in result["vms"]], writes(lab, mark)) == (["would be removed"], [])


def test_it_finishes_a_down_that_was_cut_off_after_the_vm_with_a_token_that_cannot_list_snippets(lab):
    gone = {"name": "gone", "owner": "lab", "cloud_init": SEED}
    vm(lab, **gone)
    with patch.object(SnippetStore, "remove", side_effect=Cut), pytest.raises(Cut):
        vm(lab, **gone, state="absent")
    assert files(lab) and "gone" not in names(lab)
    token, secret = lab.cluster.add_token()
    lab.cluster.grant(token, ["Datastore.Audit", "Datastore.AllocateSpace"], "/storage")
    env = {**lab.env, "PROXMOX_TOKEN_ID": token, "PROXMOX_TOKEN_SECRET": secret}
    result = outcome(playbook(env, PRUNE, *ARMED, inventory=fleet()))
    assert (result["changed"], result["vms"], files(lab)) == (True, [], [])


@pytest.mark.parametrize(
    ("hosts", "args", "code", "words"),
    [
        (fleet(), ["--limit", "a"], "prune_refused", "--limit"),
        (fleet(""), ["-e", "provision_owner=lab"], "prune_refused", "is empty"),
        (fleet(provision_owner="drawbridge"), [], "prune_refused", "is drawbridge,"),
        (fleet(provision_owner="drawbridge/spares"), [], "prune_refused", "spare"),
        (fleet("a", prune_limit=1), [], "prune_limit_exceeded", "prune_limit=2"),
        (fleet(), ["-e", "prune_limit=-1"], "invalid_option", "prune_limit"),
        (fleet(), AWX, "prune_refused", "slice"),
    ],
    ids=["limit", "empty", "shared owner", "spares", "too many", "negative limit", "awx"],
)
def test_a_refusal(lab, hosts, args, code, words):
    result = refusal(lab, hosts, *args)
    assert (result["code"], words in result["msg"]) == (code, True), result


@pytest.mark.parametrize(
    ("options", "ignored", "code"),
    [
        ({"memory": "{{ forgotten }}"}, ["invalid_option"], "prune_refused"),
        ({"memroy": "2G"}, ["invalid_option"], "prune_refused"),
        ({"nics": [{"slot": "net0", "bridge": "vmbr77"}]}, [], "bridge_not_found"),
    ],
)
def test_a_declaration_that_fails_stops_it_whatever_is_ignored(lab, options, ignored, code):
    hosts = fleet(preflight_ignore=ignored, preflight_enabled=False)
    hosts["all"]["hosts"]["b"]["provision_vm"] |= options
    assert refusal(lab, hosts)["code"] == code


def test_a_source_that_ansible_only_warns_of_stops_it_and_the_plan_has_no_orphans(lab, tmp_path):
    folder = tmp_path / "inventory"
    folder.mkdir()
    sources = {
        "good.yml": json.dumps(fleet()),
        "broken.yml": "all: [",
        "empty.yml": "",
        "misspelt.yml": "all: {host: {gone: {}}}",
        "script": "#!/bin/sh\nfalse\n",
        "plugin.yml": "plugin: drawbridge.proxmox.vms\nfilters: {tags: [web]}",
        "wrong-plugin.yml": "plugin: drawbridge.proxmox.vms\nfilter: {}",
    }
    for name, text in sources.items():
        (folder / name).write_text(text)
    (folder / "script").chmod(0o700)
    lab.cluster.set_node_online("pve3", False)
    try:
        result = refusal(lab, folder, "-i", tmp_path / "missing.yml")
    finally:
        lab.cluster.set_node_online("pve3", True)
    said = [
        "broken.yml could",
        "empty.yml is",
        "key (host)",
        "script has",
        "on pve3",
        "wrong-plugin.yml",
        "missing.yml",
    ]
    assert (result["code"], [words for words in said if words not in result["cause"]]) == ("inventory_incomplete", [])
    assert "good.yml" not in result["cause"]
    _run, document = plan(lab, fleet(), tmp_path, "-i", folder / "broken.yml")
    assert (sorted(by_name(document)), document["notices"][0]["code"]) == (["a", "b"], "inventory_incomplete")


def test_no_slice_gets_through_with_any_digest(lab, tmp_path):
    whole, sliced = (plan(lab, fleet(each), tmp_path)[1] for each in ("ab", "a"))
    as_a_slice = ("-e", "awx_workflow_job_name=prune", "-e", "awx_job_template_name=prune")
    for digest, more, code in (
        (whole["digest"], (), "plan_outdated"),
        (by_name(whole)["a"]["digest"], (), "plan_outdated"),
        (f"{whole['digest']},{sliced['digest']}", (), "prune_refused"),
        (sliced["digest"], as_a_slice, "inventory_incomplete"),
    ):
        assert refusal(lab, fleet("a"), *AWX, "-e", f"plan_digest={digest}", *more)["code"] == code


def test_a_host_that_has_failed_earlier_in_the_run_is_not_taken_for_gone(lab):
    fail = {"hosts": "all", "gather_facts": False, "tasks": [{"fail": {}, "when": "inventory_hostname == 'b'"}]}
    mark = len(lab.requests())
    run = playbook(lab.env, [fail, {"import_playbook": PRUNE}], *ARMED, inventory=fleet())
    assert (failures(run)[-1].get("code"), writes(lab, mark)) == ("prune_refused", []), run.output
