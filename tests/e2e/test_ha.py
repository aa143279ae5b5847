"""HA through the playbooks, with snippets that are written over SSH."""

from support.ansible import playbook
from support.fleet import DOWN, UP, inventory, plan
from support.ha import members, resources
from support.modules import config_of, guests, vm
from support.waiting import until

DATA = {"user_data": {"packages": ["nginx"]}}
DB = {"clone": "debian-13", "agent": False, "cloud_init": DATA}


def test_a_spread_group_joins_ha_survives_a_node_and_leaves_nothing(lab, tmp_path):
    lab.cluster.set_timing(task=0, fork=0, ha=0.05)
    vm(lab, **DB, name="db1", node="pve2", owner="lab", state="started")
    shared = {"provision_vm": DB | {"ha": True}, "provision_spread": "db", "provision_wait": False}
    hosts = inventory({"db1": {}, "db2": {"provision_nodes": ["pve1", "pve3"]}}, **shared)
    run, document = plan(lab, hosts, tmp_path)
    assert "ha spread rule: drawbridge-v1-spread-db-" in run.output
    run = playbook(lab.env, UP, "-e", f"plan_digest={document['digest']}", inventory=hosts)
    assert run.rc == 0, run.output
    assert members(lab) == ["vm:100,vm:101", "vm:101"]
    assert all("user=shared:snippets/" in config_of(lab, each)["cicustom"] for each in guests(lab))
    assert not list(lab.dir.glob("nodes/*/**/drawbridge-*"))

    lab.cluster.fail_node("pve2")
    until(lambda: sorted(each["node"] for each in guests(lab) if each["status"] == "running") == ["pve1", "pve3"])
    lab.cluster.set_node_online("pve2", True)
    run, document = plan(lab, hosts, tmp_path)
    assert (document["drift"], document["problems"]) == (False, []), run.output

    run = playbook(lab.env, DOWN, "-e", "confirm=true", inventory=hosts)
    assert (run.rc, resources(lab), members(lab)) == (0, {}, []), run.output
    assert not list(lab.dir.glob("shared/**/drawbridge-*"))
