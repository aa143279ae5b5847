"""The playbook patch, over guests with real SSH whose files a rollback really takes back."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from support.ansible import playbook
from support.fleet import UP, failed_machines, failures, inventory, published_failures
from support.modules import vm, writes
from support.waiting import until

PATCH = "drawbridge.proxmox.patch"
IDS = {"a": 101, "b": 102, "c": 103}
READ = {"name": "read", "ansible.builtin.raw": "cat log"}


def raw(command, **keywords):
    return {"ansible.builtin.raw": command, **keywords}


def only(case):
    return {"when": f"inventory_hostname == {case} | default('')"}


def fleet(lab, folder, names="abc", **files):
    """`files` has the tasks of patch_tasks, roll_before and roll_after."""
    options = {
        "clone": "debian-13",
        "node": "pve1",
        "cloud_init": {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]},
    }
    for name in names:
        vm(lab, **options, name=name, vmid=IDS[name], owner="lab", state="started", wait_for_address="auto")
    for name, tasks in files.items():
        (folder / f"{name}.yml").write_text(json.dumps(tasks))
    variables = {name: str(folder / f"{name}.yml") for name in files}
    return inventory({name: {} for name in names}, provision_vm=options, **variables)


def logs(run):
    """What each host had on its disk when it was last checked."""
    return {each.host: " ".join(each.result["stdout"].split()) for each in run.results if each.task == "read"}


def snapshot_writes(lab, since):
    found = (re.fullmatch(r"(\w+) .*/(\d+)/snapshot(/[\w-]+)?(/rollback)?", each) for each in writes(lab, since))
    return [f"{each[2]} {'back' if each[4] else 'remove' if each[3] else 'take'}" for each in found if each]


def snapshots(lab, name):
    return [each["name"] for each in lab.cluster.call("GET", f"/nodes/pve1/qemu/{IDS[name]}/snapshot")][:-1]


def assert_stopped_at_b(lab, run, mark):
    assert snapshot_writes(lab, mark) == ["101 take", "101 remove", "102 take", "102 back", "102 remove"], run.output
    assert not [each for each in writes(lab, mark) if "/103/" in each]
    assert [each.task for each in run.results if each.host == "c"] == []
    cause = failures(run)[-1]["cause"]
    assert cause.startswith("The roll stopped at b, in patch_tasks.")
    assert cause.endswith("It was rolled back, and has passed its checks since. Not begun: c.")
    assert (run.rc, published_failures(run)) == (2, [("roll_failed", "b")])
    assert failed_machines(run) == {"b": "roll_failed", "c": "run_stopped"}


def test_the_second_of_three_is_rolled_back_when_it_fails_and_when_it_goes_silent(lab, tmp_path):
    tasks = [raw("echo patched >> log"), raw("false", **only("bad")), raw("touch hangs; sleep 60", **only("silent"))]
    declared = fleet(lab, tmp_path, patch_tasks=tasks, roll_before=[raw("echo drained >> log")], roll_after=[READ])
    mark = len(lab.requests())
    dry = playbook(lab.env, PATCH, "--check", "-e", "roll_batch=2", inventory=declared)
    assert re.findall(r"(?m)^Batch .*", dry.output) == ["Batch 1: a, b", "Batch 2: c"], dry.output
    assert (dry.rc, writes(lab, mark), "c: take a snapshot" in dry.output) == (0, [], True)

    failed = playbook(lab.env, PATCH, "-e", "bad=b", inventory=declared)
    assert_stopped_at_b(lab, failed, mark)
    assert logs(failed) == {"a": "drained patched", "b": "drained"}

    mark = len(lab.requests())
    with ThreadPoolExecutor() as threads:
        running = threads.submit(playbook, lab.env, PATCH, "-e", "silent=b", inventory=declared)
        until(lambda: running.done() or any(lab.dir.glob("private/disks/*/home/ops/hangs")), 300)
        lab.cluster.call("POST", "/nodes/pve1/qemu/102/status/stop")
    silent = running.result()
    assert [each.host for each in silent.results if each.status == "unreachable"] == ["b"], silent.output
    assert_stopped_at_b(lab, silent, mark)
    assert logs(silent)["b"] == "drained drained"
    assert [snapshots(lab, name) for name in IDS] == [[], [], []]


def test_a_batch_with_handlers_and_a_run_that_was_ended_halfway(lab, tmp_path):
    role = tmp_path / "roles/upgrade"
    parts = {
        "tasks": [raw("echo patched >> log", notify=["restart", "note"])],
        "handlers": [
            raw("true", name="restart", vars={"ansible_port": 1}, **only("silent")),
            raw("echo handled >> log", name="note"),
        ],
    }
    for part, tasks in parts.items():
        (role / part).mkdir(parents=True)
        (role / part / "main.yml").write_text(json.dumps(tasks))
    tasks = [{"ansible.builtin.include_role": {"name": "upgrade"}}, {"ansible.builtin.meta": "end_host", **only("end")}]
    tasks.append(raw("rm .ssh/authorized_keys", **only("locked")))
    declared = fleet(lab, tmp_path, patch_tasks=tasks, roll_after=[raw("touch log"), READ])
    # Only the playbook's own login can show that c is locked out.
    declared["all"]["hosts"]["c"] = {"roll_after": ""}
    env = {**lab.env, "ANSIBLE_ROLES_PATH": str(role.parent)}

    batch = playbook(env, PATCH, "-e", "silent=a locked=c roll_batch=3", inventory=declared)
    assert logs(batch) == {"a": "", "b": "patched handled"}, batch.output
    assert failed_machines(batch) == {"a": "roll_failed", "c": "roll_failed"}
    assert re.search("at c, in its checks.*rolled back, and has passed", failures(batch)[-1]["cause"])

    ended = playbook(env, PATCH, "-e", "end=b", "--limit", "b", inventory=declared)
    [left], mark = snapshots(lab, "b"), len(lab.requests())
    assert "The turn of b was ended in patch_tasks" in failures(ended)[-1]["cause"]
    refused = playbook(env, UP, inventory=declared)
    assert (published_failures(refused), writes(lab, mark)) == ([("patch_unfinished", "b")], []), refused.output
    lab.cluster.call("POST", "/nodes/pve1/qemu/102/status/stop")
    last = playbook(env, PATCH, "--limit", "b", inventory=declared)
    assert (last.rc, f"The snapshot {left}" in last.output) == (0, True), last.output
    assert (logs(last), snapshots(lab, "b")) == ({"b": "patched handled patched patched handled"}, [])


def test_what_is_refused_or_passed_over_before_any_snapshot(lab, tmp_path):
    declared = fleet(lab, tmp_path, patch_tasks=[raw("true")])
    hosts = declared["all"]["hosts"]
    vm(lab, name="b", disks=[{"slot": "scsi1", "size": 1, "storage": "shared", "format": "raw"}])
    vm(lab, name="off", clone="debian-13", node="pve1", owner="lab", state="stopped")
    hosts |= {"c": {"domain_controller_domain": "corp.example.com"}, "off": {}, "new": {}}
    hosts |= {"typo": {"patch_tasks": ["x.yml"]}, "lost": {"patch_tasks": "nowhere.yml"}}
    mark = len(lab.requests())
    refused = playbook(lab.env, PATCH, inventory=declared)
    [result] = failures(refused)
    assert sorted((each["code"], *each["vms"]) for each in result["problems"]) == [
        ("invalid_option", "lost"),
        ("invalid_option", "typo"),
        ("patch_refused", "c"),
        ("snapshot_unsupported", "b"),
    ]
    skipped = [name for each in result["notices"] if each["code"] == "patch_skipped" for name in each["vms"]]
    assert (sorted(skipped), writes(lab, mark)) == (["new", "off"], [])

    closed = playbook(lab.env, PATCH, "--limit", "a", "-e", "ansible_port=1", inventory=declared)
    assert re.search("in its first login.*It was not patched", failures(closed)[-1]["cause"]), closed.output
    assert snapshot_writes(lab, mark) == []


def test_a_rollback_by_the_module_waits_until_the_guest_takes_a_login(lab, tmp_path):
    def snapshot(**options):
        return {"drawbridge.proxmox.snapshot": {"snapshot": "one", **options}}

    declared = fleet(lab, tmp_path, "a")
    declared["all"]["vars"] |= {"ansible_connection": "drawbridge.proxmox.ssh", "ansible_user": "ops"}
    tasks = [raw("echo one > log"), snapshot(), raw("echo two >> log"), snapshot(state="rolled_back", wait=True), READ]
    tasks.append({"drawbridge.proxmox.snapshot_info": {}, "vars": {"proxmox_in_process": False}})
    run = playbook(lab.env, [{"hosts": "a", "gather_facts": False, "tasks": tasks}], inventory=declared)
    assert (run.rc, logs(run)) == (0, {"a": "one"}), run.output
    assert [each["name"] for each in run.results[-1].result["snapshots"]] == ["one"]
