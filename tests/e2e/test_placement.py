"""provision_spread and provision_nodes, from an inventory to the nodes."""

from support.ansible import playbook
from support.fleet import UP, failures, inventory
from support.modules import guests, writes

VM = {"clone": "debian-13", "state": "stopped"}
DB = {"provision_spread": "db"}


def where(lab):
    return {each["name"]: each["node"] for each in guests(lab)}


def test_up_spreads_then_drains_a_node_and_then_rests(start_lab):
    lab = start_lab(direct=True)
    hosts = {"db1": DB, "db2": DB, "gone": DB | {"provision_vm": {"state": "absent"}}, "web": {}}
    first = playbook(lab.env, UP, "--limit", "db1,web", inventory=inventory(hosts, provision_vm=VM | {"memory": "1G"}))
    assert (first.rc, where(lab)) == (0, {"db1": "pve1", "web": "pve2"}), first.output

    # Only db1, which is outside the limit, keeps db2 off the emptier node.
    hosts["web"] = {"provision_vm__large": {"memory": "8G"}}
    drained = inventory(hosts, provision_vm=VM, provision_nodes=["pve1", "pve3"])
    lab.cluster.call("POST", "/nodes/pve3/qemu", vmid=500, name="other", memory=65536)
    lab.cluster.refresh_stats()
    second = playbook(lab.env, UP, "--limit", "db2,web", inventory=drained)
    assert (second.rc, where(lab)) == (0, {"db1": "pve1", "db2": "pve3", "web": "pve1", "other": "pve3"}), second.output

    mark, third = len(lab.requests()), playbook(lab.env, UP, inventory=drained)
    assert (third.rc, writes(lab, mark)) == (0, []), third.output


def test_the_role_alone_takes_a_plays_spread_only_for_that_plays_hosts(start_lab):
    lab = start_lab(direct=True)
    hosts = {"db1": {}, "db2": {}, "db3": {"provision_nodes": ["pve1"]}, "web": {}, "wrong": {"provision_spread": 3}}
    role = {"gather_facts": False, "roles": ["drawbridge.proxmox.provision"]}
    plays = [{"hosts": "web,wrong", **role}, {"hosts": "db*", "vars": DB, **role}]
    sliced = {"awx_workflow_job_name": "up", "awx_job_template_name": "up"}
    run = playbook(lab.env, plays, inventory=inventory(hosts, provision_vm=VM, **sliced))
    assert "db1 is kept apart only from" in run.output
    assert sorted(node for name, node in where(lab).items() if name != "web") == ["pve1", "pve2", "pve3"], run.output
    assert ["neither a count nor a switch" in each["cause"] for each in failures(run)] == [True]
