"""How up and the role provision get on with the run around them."""

import json

import pytest

from lab.pve import standalone
from support.ansible import playbook
from support.fleet import DOWN, UP, failures, inventory
from support.modules import guests, vm

ROLE = "drawbridge.proxmox.provision"
STATIC = {"clone": "debian-13", "nics": [{"slot": "net0", "ip": "127.20.0.70/16"}], "check_address": False}


@pytest.fixture
def pve(tmp_path):
    (tmp_path / "pve").mkdir()
    with standalone(tmp_path / "pve") as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0)
        yield site


def play(*tasks, hosts="all", **keywords):
    return {"hosts": hosts, "gather_facts": False, "tasks": tasks, **keywords}


def show(expression, **keywords):
    return {"name": "show", "debug": {"msg": f"{{{{ {expression} }}}}"}, **keywords}


def shown(run):
    assert run.rc == 0, run.output
    return [each.result["msg"] for each in run.results if each.task == "show"]


def names(pve):
    return sorted(each["name"] for each in guests(pve))


def test_what_is_handed_over_ranks_as_the_inventory_and_outlasts_its_refresh(pve):
    hosts = inventory({"a": {"provision_vm": STATIC}}, provision_wait=False)
    later = play(
        {"meta": "refresh_inventory"}, show("ansible_host"), show("ansible_host", vars={"ansible_host": "own"})
    )
    for _changed_and_then_not in range(2):
        run = playbook(pve.env, [{"import_playbook": UP}, later], inventory=hosts)
        assert shown(run) == ["127.20.0.70", "own"]


def test_the_implicit_localhost_does_not_become_its_guest(pve):
    variables = {"provision_owner": "lab", "provision_wait": False, "provision_vm": {**STATIC, "name": "a"}}
    tasks = [{"include_role": {"name": ROLE}}, show("[provision_machine.name, groups.all, ansible_connection]")]
    assert shown(playbook(pve.env, [play(*tasks, hosts="localhost", vars=variables)])) == [["a", [], "local"]]


def test_a_removed_host_leaves_a_dynamic_inventory(pve, tmp_path):
    for name in "ab":
        vm(pve, name=name, clone="debian-13", owner="lab")
    (tmp_path / "vms.yml").write_text(json.dumps({"plugin": "drawbridge.proxmox.vms"}))
    remove = {"import_role": {"name": ROLE, "tasks_from": "remove"}}
    plays = [
        play(remove, {"meta": "refresh_inventory"}, hosts="a", vars={"provision_owner": "lab", "provision_vm": {}}),
        play(show("groups.all")),
    ]
    assert shown(playbook(pve.env, plays, inventory=tmp_path / "vms.yml")) == [["b"]]


def test_a_hosts_name_is_no_pattern(pve):
    odd = {"Web Server": "a", "db,1": "b", "*": "c"}
    hosts = {host: {"provision_vm": {"name": name, "clone": "debian-13"}} for host, name in odd.items()}
    run = playbook(pve.env, UP, inventory=inventory(hosts, provision_wait=False))
    assert (run.rc, names(pve)) == (0, ["a", "b", "c"]), run.output


def test_a_condition_that_skips_the_plan_stops_up_and_not_down(pve):
    hosts = inventory({"a": {}, "b": {}}, provision_vm={"clone": "debian-13"}, provision_wait=False)
    only_b = {"when": "inventory_hostname == 'b'"}
    run = playbook(pve.env, [{"import_playbook": UP}, {"import_playbook": UP, **only_b}], inventory=hosts)
    assert ["was skipped" in each["cause"] for each in failures(run)] == [True], run.output
    run = playbook(pve.env, [{"import_playbook": DOWN, **only_b}], "-e", "confirm=true", inventory=hosts)
    assert (run.rc, names(pve)) == (0, ["a"]), run.output
