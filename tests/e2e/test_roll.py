"""The playbooks restart and rebuild, and the restarts of up, over guests with real SSH."""

import json
import re

import pytest

from support.ansible import playbook
from support.fleet import UP, by_name, failed_machines, failures, inventory, plan
from support.modules import config_of, guests, vm, writes
from support.roll import forecast, take_turn

RESTART, REBUILD, CONFIRM = "drawbridge.proxmox.restart", "drawbridge.proxmox.rebuild", ("-e", "confirm=true")
LOGGING = {"ansible.builtin.raw": "hostname"}
FAILING = {"ansible.builtin.fail": {}, "when": "inventory_hostname == bad | default('')"}


def fleet(lab, folder, hosts, after=(FAILING,), **options):
    (folder / "before.yml").write_text(json.dumps([{"name": "before", **LOGGING}]))
    (folder / "after.yml").write_text(json.dumps([{"name": "after", **LOGGING}, *after]))
    login = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    files = {f"roll_{name}": str(folder / f"{name}.yml") for name in ("before", "after")}
    return inventory(hosts, provision_vm={"clone": "debian-13", "cloud_init": login, **options}, **files)


def hooks(run):
    return [
        f"{each.task} {each.host}"
        for each in run.results
        if each.task in ("before", "after") and each.status == "changed"
    ]


def listed(run):
    return re.findall(r"(?m)^    (\w+): (.*)$", run.output)


def taken(run):
    return [(each.host, step) for each in run.results if "made_changes" in each.result for step in each.result["steps"]]


def power(lab, since):
    return [each.split("qemu/")[1].replace("/status/", " ") for each in writes(lab, since) if "/status/" in each]


def test_a_restart_stops_at_a_failure_and_goes_on_only_when_that_host_passes(lab, tmp_path):
    hosts = {f"db{n}": {"provision_spread": "db", "provision_vm__id": {"vmid": 100 + n}} for n in (1, 2, 3)}
    assert playbook(lab.env, UP, inventory=fleet(lab, tmp_path, hosts)).rc == 0
    for name in hosts:
        vm(lab, name=name, cpu={"cores": 2})
    declared, mark = fleet(lab, tmp_path, hosts, memory="3G"), len(lab.requests())

    def restart(*args):
        return playbook(lab.env, RESTART, "-e", "roll_batch=100%", *args, inventory=declared)

    dry = restart("--check")
    assert (dry.rc, writes(lab, mark), hooks(dry)) == (0, [], []), dry.output
    assert "Roll: 3 VMs in 3 batches." in dry.output and all(each["changed"] == 1 for each in dry.stats.values())
    first = restart("-e", "bad=db2")
    assert hooks(first) == ["before db1", "after db1", "before db2", "after db2"], first.output
    assert (first.rc, failures(first)[-1]["cause"]) == (2, "The roll stopped at db2, in roll_after. Not begun: db3.")
    assert power(lab, mark) == ["101 shutdown", "101 start", "102 shutdown", "102 start"]
    assert failed_machines(first) == {"db2": "roll_failed", "db3": "run_stopped"}
    mark = len(lab.requests())
    assert hooks(restart("-e", "bad=db2")) == ["after db2"]
    assert failures(restart("--limit", "db3"))[0]["code"] == "roll_unfinished" and power(lab, mark) == []
    last = restart()
    assert (last.rc, hooks(last)) == (0, ["after db2", "before db3", "after db3"]), last.output
    assert taken(first) + taken(last) == listed(dry)
    assert {config_of(lab, each, current=1)["memory"] for each in guests(lab)} == {"1024"}
    idle = restart()
    assert "No VM waits for a restart." in idle.output and not any(each["changed"] for each in idle.stats.values())


def test_up_restarts_in_batches_and_checks_its_files_first(lab, tmp_path):
    hosts = {name: {"provision_vm__id": {"vmid": vmid}} for name, vmid in (("a", 101), ("b", 102))}
    made = playbook(lab.env, UP, inventory=fleet(lab, tmp_path, hosts, restart_if_pending=True))
    assert (made.rc, hooks(made)) == (0, []), made.output
    edited, mark = fleet(lab, tmp_path, hosts, restart_if_pending=True, cpu={"cores": 2}), len(lab.requests())
    wrong = playbook(lab.env, UP, "-e", "roll_after=nowhere.yml", inventory=edited)
    assert (failures(wrong)[0]["code"], writes(lab, mark)) == ("invalid_option", [])
    failed = playbook(lab.env, UP, "-e", "bad=a", inventory=edited)
    assert (failed.rc, power(lab, mark)) == (2, ["101 shutdown", "101 start"]), failed.output
    assert failed_machines(failed) == {"a": "roll_failed", "b": "run_stopped"}
    _run, document = plan(lab, edited, tmp_path)
    assert (by_name(document)["a"]["unfinished"], document["totals"]["unchecked"]) == ("restart", 1)
    run = playbook(lab.env, UP, "-e", f"plan_digest={document['digest']}", inventory=edited)
    assert (run.rc, hooks(run)) == (0, ["after a", "before b", "after b"]), run.output
    assert "shut down; set cores; start" in run.output


@pytest.mark.parametrize("agent", [True, False], ids=["agent", "no agent"])
def test_a_rebuild_and_its_way_back_when_the_guest_goes_silent(lab, tmp_path, agent):
    vm(lab, name="debian-14", clone="debian-13", state="template", full_clone=True, vmid=9100)
    nic = {"slot": "net0", "ip": "127.20.0.50/16"}
    options = {"agent": agent, "nics": [nic], "disks": [{"slot": "scsi1", "size": 1}], "vmid": 101}
    # Only the old system has this file, so only the new one is asked at a port where nothing listens.
    silent = [
        {"ansible.builtin.raw": "test -e old", "register": "old", "failed_when": False},
        {**LOGGING, "vars": {"ansible_port": 1}, "when": "silent is defined and old.rc != 0"},
    ]
    touch = {"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.raw": "touch old"}]}
    up = [{"ansible.builtin.import_playbook": UP}, touch]
    assert playbook(lab.env, up, inventory=fleet(lab, tmp_path, {"db": {}}, **options)).rc == 0
    declared = fleet(lab, tmp_path, {"db": {}}, silent, **options, clone="debian-14")
    config, mark = config_of(lab, guests(lab)[0]), len(lab.requests())
    shown, document = plan(lab, declared, tmp_path)
    assert "waits for a rebuild: it is a clone of debian-13, not of debian-14" in shown.output
    assert (by_name(document)["db"]["action"], document["drift"]) == ("rebuild", True)
    declared["all"]["vars"]["confirm"] = True
    dry = playbook(lab.env, REBUILD, inventory=declared)
    assert (dry.rc, writes(lab, mark), dry.stats["db"]["changed"]) == (0, [], 0), dry.output
    failed = playbook(lab.env, REBUILD, *CONFIRM, "-e", "silent=yes", inventory=declared)
    assert "It has its old disks again, and has passed its checks" in failures(failed)[-1]["cause"], failed.output
    assert (failed.rc, config_of(lab, guests(lab)[0])) == (2, config)
    [silence] = (each.result for each in failed.results if each.status == "unreachable")
    published = failed.artifacts["drawbridge_machines"]["db"]
    assert (published["code"], published["fix"]) == ("roll_failed", silence["fix"])
    assert silence["cause"] in published["cause"]
    assert (
        silence["cause"] not in failed.output.partition("The roll stopped at db")[2]
        and "Fix: As above." in failed.output
    )
    run = playbook(lab.env, REBUILD, *CONFIRM, "-e", f"plan_digest={document['digest']}", inventory=declared)
    assert (run.rc, hooks(run), taken(run)) == (0, ["before db", "after db"], listed(dry)), run.output
    assert [
        each.result["rc"] for each in run.results if each.task == "ansible.builtin.raw" and "rc" in each.result
    ] == [1]
    after = config_of(lab, guests(lab)[0])
    assert {key for key in config if config[key] != after[key]} == {"scsi0", "description", "digest"}
    assert playbook(lab.env, up, inventory=declared).rc == 0


def test_rebuild_refuses_before_any_write(shared_lab, tmp_path):
    lab = shared_lab
    for name, state in (("dc", "started"), ("web", "started"), ("off", "stopped")):
        vm(lab, name=name, clone="debian-13", owner="lab", state=state)
    hosts = {"dc": {"domain_controller_domain": "corp.example.com"}, "web": {}, "new": {}}
    declared = inventory(
        {**hosts, "off": {"provision_vm__off": {"state": "stopped"}}}, provision_vm={"clone": "debian-13"}
    )
    mark = len(lab.requests())

    def codes(*variables):
        run = playbook(lab.env, REBUILD, *CONFIRM, *(f"-e{each}" for each in variables), inventory=declared)
        [result] = failures(run)
        return sorted((each["code"], *each["vms"]) for each in result.get("problems", ())) or result["code"]

    assert codes("rebuild_hosts=dc,off,new,web") == [
        ("invalid_option", "new"),
        ("rebuild_refused", "dc"),
        ("rebuild_refused", "off"),
    ]
    assert codes("rebuild_hosts=wbe") == "invalid_option"
    assert codes("rebuild_hosts=web", "roll_batch=0") == [("invalid_option", "web")]
    assert codes("rebuild_hosts=web", f"plan_digest=sha256:{'0' * 64}") == "plan_outdated"
    limited = playbook(lab.env, REBUILD, *CONFIRM, "-e", "rebuild_hosts=dc", "--limit", "web", inventory=declared)
    assert (limited.rc, writes(lab, mark)) == (0, []), limited.output


def test_what_a_task_file_can_do_to_a_turn(lab, tmp_path):
    role = tmp_path / "roles/check"
    for part, task in (("tasks", {**LOGGING, "notify": "judge"}), ("handlers", {"name": "judge", **FAILING})):
        (role / part).mkdir(parents=True)
        (role / part / "main.yml").write_text(json.dumps([task]))
    after = [
        {"ansible.builtin.include_role": {"name": "check"}},
        {"ansible.builtin.meta": "end_host", "when": "end is defined"},
    ]
    declared = fleet(lab, tmp_path, {"a": {}, "b": {}}, after)
    assert playbook(lab.env, UP, inventory=declared).rc == 0
    env, mark = {**lab.env, "ANSIBLE_ROLES_PATH": str(role.parent)}, len(lab.requests())
    every = (*CONFIRM, "-e", "rebuild_hosts=a,b")
    lost = failures(playbook(lab.env, REBUILD, *every, inventory=declared))[0]
    assert "the role 'check' was not found" in lost["cause"].lower() and writes(lab, mark) == []
    by_handler = playbook(env, REBUILD, *every, "-e", "bad=a", inventory=declared)
    assert "at a, in roll_after. It has its old disks again" in failures(by_handler)[-1]["cause"], by_handler.output
    ended = playbook(env, REBUILD, *every, "-e", "end=yes", inventory=declared)
    assert hooks(ended) == ["before a", "after a"], ended.output
    assert "The turn of a was ended in roll_after" in failures(ended)[-1]["cause"]


def test_the_first_user_data_of_an_ha_vm_goes_to_shared_storage_in_a_rebuild_too(lab):
    lab.cluster.set_timing(ha=0)
    options = {"name": "db", "clone": "debian-13", "owner": "lab", "state": "started", "ha": True}
    made = vm(lab, **options, wait_for_address="auto")
    options["cloud_init"] = {"user_data": {"packages": ["nginx"]}}
    entry = forecast(lab, "rebuild", options, rebuild=["db"])
    assert take_turn(lab, "rebuild", options, {**entry, "rebuild": "named"}).steps == entry["roll"]
    assert "user=shared:snippets/" in config_of(lab, made)["cicustom"]
