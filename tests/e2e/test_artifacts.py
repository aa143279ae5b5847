"""What each playbook publishes when hosts fail. test_roll.py has a roll's, and test_awx.py what AWX receives."""

import json

import pytest

from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play import store
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.artifacts.attendance import machines_of
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.artifacts.blame import of_a_host, of_the_fleet
from lab.pve import standalone
from support.ansible import playbook
from support.fleet import DOWN, PLAN, UP, failed_machines, inventory, published_failures
from support.modules import vm
from support.ports import closed_port

PREFLIGHT, PRUNE, IMPORT, RESTART = (
    f"drawbridge.proxmox.{each}" for each in ("preflight", "prune", "import", "restart")
)
SECRET, CONFIRM = "Gue5t-pa55word", ("-e", "confirm=true")
NO_BRIDGE = {"provision_vm__net": {"nics": [{"slot": "net0", "bridge": "vmbr77"}]}}
EDITED = {"provision_vm__tags": {"tags": ["new"]}}


@pytest.fixture
def pve(tmp_path):
    """The VMs a and b, which have no guests."""
    with standalone(tmp_path) as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0, unauthorized=0)
        for name, vmid in (("a", 100), ("b", 101)):
            vm(site, name=name, vmid=vmid, clone="debian-13", node="pve1", owner="lab", state="started")
        yield site


def fleet(shared=(), **hosts):
    variables = {"provision_vm": {"clone": "debian-13"}, "provision_wait": False, **dict(shared)}
    return inventory({"a": {}, "b": {}, **hosts}, **variables)


def on_all(*tasks):
    return {"hosts": "all", "gather_facts": False, "tasks": list(tasks)}


@pytest.mark.parametrize("name", [PREFLIGHT, PLAN, UP])
def test_a_problem_is_its_own_hosts_although_ansible_fails_the_first(pve, name):
    templates = {"cloud_templates": {"packed": {"url": f"https://me:{SECRET}@127.0.0.1/packed.qcow2.xz"}}}
    hosts = fleet(
        templates, web={"provision_vm__name": {"name": "b"}, **NO_BRIDGE}, new={"provision_vm": {"clone": "packed"}}
    )
    del hosts["all"]["hosts"]["b"]
    run = playbook(pve.env, name, inventory=hosts)
    assert (run.rc, run.stats["a"]["failures"], SECRET in json.dumps(run.artifacts)) == (2, 1, False), run.output
    assert published_failures(run) == [("image_compressed", "new"), ("bridge_not_found", "web")]
    if name != UP:
        assert set(run.artifacts) == {"drawbridge_failures", *["drawbridge_plan"] * (name == PLAN)}
        return
    assert failed_machines(run) == {"a": "run_stopped", "web": "bridge_not_found", "new": "image_compressed"}
    machines = run.artifacts["drawbridge_machines"]
    assert [(each["name"], each["vmid"]) for each in machines.values()] == [("a", 100), ("b", 101), ("new", None)]
    assert "because of new, web." in machines["a"]["cause"]


@pytest.mark.parametrize("name", [IMPORT, PRUNE, RESTART])
def test_a_failure_of_the_whole_run_is_no_hosts_own(pve, name):
    run = playbook(
        {**pve.env, "PROXMOX_TOKEN_SECRET": SECRET}, name, "-e", "awx_job_id=7 import_owner=lab", inventory=fleet()
    )
    assert (run.rc, SECRET in json.dumps(run.artifacts)) == (2, False), run.output
    assert published_failures(run) == [("prune_refused" if name == PRUNE else "api_auth_failed",)]
    assert run.artifacts["drawbridge_failures_7"] == run.artifacts["drawbridge_failures"]
    if name == RESTART:
        assert failed_machines(run) == dict.fromkeys("ab", "api_auth_failed")


def test_all_hosts_fail_each_in_its_own_way(pve):
    pve.cluster.inject(
        "PUT", "/10[01]/config$", status=403, message="Permission check failed (/vms, VM.Config.Options)", times=2
    )
    templates = {"cloud_templates": {"packed": {"url": "https://127.0.0.1/packed.qcow2.xz"}}}
    pve.cluster.inject("POST", "/status/start$", status=403, message="Permission check failed (/vms, VM.PowerMgmt)")
    shared = {**EDITED, **templates, "preflight_enabled": False}
    hosts = fleet(shared, new={"provision_vm": {"clone": "packed"}}, half={})
    run = playbook(pve.env, UP, inventory=hosts)
    assert (run.rc, "Sum up" in run.output) == (2, False), run.output
    assert failed_machines(run) == dict.fromkeys(("a", "b", "half"), "permission_denied") | {"new": "image_compressed"}
    assert run.artifacts["drawbridge_machines"]["half"]["steps"][0].startswith("clone debian-13")
    said = {each.host: each.result for each in run.results if each.status == "failed"}
    for host, machine in run.artifacts["drawbridge_machines"].items():
        assert [machine[key] for key in ("cause", "fix", "docs")] == [
            said[host][key] for key in ("cause", "fix", "docs")
        ]


def test_the_stages_inside_windows(pve):
    with closed_port() as port:
        joining = {
            "domain_join_domain": "corp.example.com",
            "domain_join_user": "joiner",
            "domain_join_password": SECRET,
        }
        login = {"ansible_user": "Administrator", "ansible_password": SECRET, "proxmox_winrm_wait": 0}
        way = {"ansible_connection": "drawbridge.proxmox.winrm", "ansible_host": "127.0.0.1", "ansible_port": port}
        windows = {"provision_vm": {"clone": "windows-2025"}, **way, **login}
        no_agent = {"provision_vm__agent": {"agent": False}}
        setting_up = {"windows_bootstrap_admin_password": SECRET, "windows_bootstrap_timeout": 1}
        run = playbook(pve.env, UP, inventory=fleet(fresh=windows | setting_up, member=windows | joining | no_agent))
    assert (run.rc, SECRET in json.dumps(run.artifacts)) == (4, False), run.output
    assert failed_machines(run) == {"fresh": "guest_agent_silent", "member": "winrm_unreachable"}
    assert run.artifacts["drawbridge_machines"]["member"]["status"] == "running"


def test_a_roll_that_fails_stops_the_hosts_with_steps_inside_windows_and_no_other(pve, tmp_path):
    vm(pve, name="app", clone="windows-2025", owner="lab", state="started", agent=False)
    (tmp_path / "drain.yml").write_text(json.dumps([{"fail": {"msg": SECRET}}]))
    restarting = {"provision_vm__cpu": {"cpu": {"cores": 3}, "restart_if_pending": True, "agent": False}}
    windows = {"provision_vm": {}, "windows_bootstrap_admin_password": SECRET}
    run = playbook(pve.env, UP, inventory=fleet({"roll_before": tmp_path / "drain.yml"}, a=restarting, app=windows))
    assert (run.rc, SECRET in json.dumps(run.artifacts)) == (2, False), run.output
    assert failed_machines(run) == {"a": "roll_failed", "app": "run_stopped"}


def test_a_task_for_the_whole_fleet_that_breaks_off_fails_only_the_hosts_with_work_left():
    store.save(store.HOSTS, {"working": ["done", "waiting"]})
    store.save(store.job_of("done"), {"machine": {}})
    store.save(store.job_of("waiting"), {"planned": None})
    machines = machines_of(
        ["idle", "done", "waiting"], {}, of_the_fleet("Build the templates", {"msg": SECRET}, {}, {})
    )
    store.forget()
    assert [each["cause"] for each in machines.values()] == [None, None, 'The task "Build the templates" failed.']


def test_a_failed_stage_inside_windows_adds_the_steps_that_it_took():
    refused = {
        "code": "domain_join_failed",
        "cause": "No.",
        "fix": "Ask.",
        "docs": "",
        "summary": {"steps": ["rename"]},
    }
    results = {"member": refused, "foreign": {"steps": [SECRET]}}
    blames = [of_a_host(host, "Join", result, unreachable=False) for host, result in results.items()]
    machines = machines_of(list(results), {"member": {"provision_machine": {"steps": ["start"]}}}, blames)
    assert [each["steps"] for each in machines.values()] == [["start", "rename"], []]


def test_the_users_own_plays_count_as_failures_but_give_no_message_and_change_no_machine(pve):
    def failing(host, **keywords):
        return {"name": "own", "fail": {"msg": SECRET}, "when": f"inventory_hostname == '{host}'", **keywords}

    rescued = {"block": [failing("a")], "rescue": [{"debug": {}}]}
    with closed_port() as port:
        way = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": port}
        silent = {"raw": "true", "vars": way, "when": "inventory_hostname == 'silent'"}
        looping = {
            "drawbridge.proxmox.vm": {"name": "{{ item }}", "vmid": 1},
            "loop": ["a"],
            "when": "inventory_hostname == 'looping'",
        }
        plays = [
            on_all(failing("early")),
            {"import_playbook": UP},
            on_all(rescued, failing("a", ignore_errors=True), failing("b"), silent, looping),
        ]
        run = playbook(pve.env, plays, inventory=fleet(early={}, silent={}, looping={}))
    assert (run.rc, SECRET in json.dumps(run.artifacts)) == (4, False), run.output
    assert failed_machines(run) == {"early": "ansible_task_failed"}
    assert published_failures(run) == [
        ("ansible_task_failed", "early"),
        ("ansible_task_failed", "b"),
        ("invalid_option", "looping"),
        ("host_unreachable", "silent"),
    ]
    assert run.artifacts["drawbridge_failures"][1]["cause"] == 'The task "own" failed.'


def test_down_publishes_beside_up_also_when_all_its_hosts_fail(pve):
    for vmid in (100, 101):
        pve.cluster.call("PUT", f"/nodes/pve1/qemu/{vmid}/config", protection=1)
    run = playbook(pve.env, [{"import_playbook": UP}, {"import_playbook": DOWN}], *CONFIRM, inventory=fleet())
    assert (run.rc, failed_machines(run)) == (2, {}), run.output
    assert failed_machines(run, "drawbridge_removed") == dict.fromkeys("ab", "vm_protected")

    ownerless = playbook(pve.env, DOWN, inventory=fleet({"provision_owner": ""}))
    assert (ownerless.rc, failed_machines(ownerless, "drawbridge_removed")) == (
        2,
        dict.fromkeys("ab", "invalid_option"),
    )


def test_prune_says_which_orphan_it_could_not_remove(pve):
    for name in ("stuck", "gone"):
        vm(pve, name=name, owner="lab")
    pve.cluster.inject("DELETE", "/102$", status=403, message="Permission check failed (/vms/102, VM.Allocate)")
    run = playbook(pve.env, PRUNE, *CONFIRM, inventory=fleet())
    assert (run.rc, published_failures(run)) == (2, [("permission_denied",)]), run.output
    pruned = {each["name"]: (each["status"], each["code"]) for each in run.artifacts["drawbridge_pruned"]["vms"]}
    assert pruned == {"stuck": ("FAILED", "permission_denied"), "gone": ("removed", None)}


def test_a_run_with_nothing_to_do_replaces_an_earlier_jobs_artifacts(pve):
    run = playbook(pve.env, RESTART, inventory=fleet())
    assert (run.rc, run.artifacts["drawbridge_failures"], failed_machines(run)) == (0, [], {}), run.output
    assert {host: each["vmid"] for host, each in run.artifacts["drawbridge_machines"].items()} == {"a": 100, "b": 101}
