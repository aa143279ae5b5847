"""The Windows roles' actions in a pass that only plans, as the playbooks `plan` and `up` call them."""

import pytest

from support.domain import LOCAL_PASSWORD, WHOAMI, address, inventory, role, run, who
from support.ports import closed_port
from support.winrm import WRONG

PLANS = {"check_mode": True, "changed_when": False, "failed_when": False, "ignore_unreachable": True}
PROVISION = role("provision")
BOOTSTRAP = {"name": "plan", "drawbridge.proxmox._windows_bootstrap": {}, "register": "__windows_bootstrap_task"}


def domain(name):
    action, survey = f"drawbridge.proxmox._{name}", f"__{name}_survey"
    apply = {"stage": "apply", "survey": f"{{{{ {survey} }}}}"}
    return [
        {action: {"stage": "survey"}, "register": survey},
        {"name": "plan", action: apply, "register": f"__{name}_outcome"},
    ]


def planning(hosts, *tasks):
    steps = [task | PLANS for task in tasks]
    return {"hosts": hosts, "gather_facts": False, "vars": {"__drawbridge_planning": True}, "tasks": steps}


def last(done, host, task):
    results = [each.result for each in done.results if each.host == host and each.task.endswith(task)]
    assert results, done.output
    return results[-1]


@pytest.fixture(scope="module")
def lab(ready_lab):
    return ready_lab


def test_the_real_pass_over_winrm_takes_the_steps_that_were_planned_in_the_same_run(lab):
    """It needs the template's password and port 5985 still, and the new password after."""
    host = {
        "provision_owner": "lab",
        "provision_vm": {
            "clone": "windows-2025-ready",
            "agent": False,
            "nics": [{"slot": "net0", "ip": f"{address(1)}/16"}],
            "cloud_init": {"password": "{{ old }}", "dns_servers": ["127.20.0.10"]},
        },
        "provision_vm__host": {"cloud_init": {"search_domains": ["layer.example.com"]}},
        "old": LOCAL_PASSWORD,
        "windows_bootstrap_initial_password": "{{ old }}",
        "windows_bootstrap_admin_password": WRONG,
    }
    noted = {
        "name": "noted",
        "ansible.builtin.debug": {"msg": "{{ [__windows_bootstrap_task.summary.steps, ansible_port] }}"},
    }
    plays = [*PROVISION, planning("all", BOOTSTRAP, noted), *role("windows_bootstrap", WHOAMI)]
    done = run(lab, plays, {"all": {"hosts": {"win": host}}})
    assert who(done, "win") == "WIN\\Administrator"
    planned = last(done, "win", "plan")["planned"]
    assert planned == last(done, "win", "Set up Windows")["planned"]
    assert [step["kind"] for step in planned] == ["password", "search", "rule"]
    assert [step["changes"][0]["after"] for step in planned if step["kind"] == "search"] == ["layer.example.com"]
    assert last(done, "win", "noted")["msg"] == [[], 5985]


def test_a_member_is_planned_against_a_forest_that_is_only_planned(lab):
    forest = {"domain_controller_domain": "new.example.com", "domain_controller_safe_mode_password": WRONG}
    hosts = inventory(lab, {"vm2": {"number": 2, **forest}, "app": {"number": 3}}, domain_join_domain="new.example.com")
    plays = [*PROVISION, planning("vm2", *domain("domain_controller")), planning("app", *domain("domain_join"))]
    done = run(lab, plays, hosts)
    planned = [step for host in ("vm2", "app") for step in last(done, host, "plan")["planned"]]
    assert [(step["kind"], step["summary"], step["disruption"]) for step in planned] == [
        ("promote", "create the forest new.example.com", "restart"),
        ("join", "join new.example.com as app", "restart"),
    ]


@pytest.mark.parametrize(
    ("connection", "code"),
    [("drawbridge.proxmox.winrm", "winrm_unreachable"), ("ansible.builtin.winrm", "domain_state_unreadable")],
)
def test_a_host_that_could_not_be_read_is_a_problem_and_no_guess(lab, connection, code):
    with closed_port() as port:
        host = {"ansible_host": "127.0.0.1", "ansible_port": port, "ansible_connection": connection}
        hosts = inventory(lab, {"gone": host}, proxmox_bastion="none")
        done = run(lab, [planning("all", *domain("domain_join"))], hosts)
    result = last(done, "gone", "plan")
    assert (result["code"], result["planned"]) == (code, [])
    assert "127.0.0.1" in result["cause"]
