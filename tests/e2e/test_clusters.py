"""One inventory for several clusters."""

import json
import subprocess
from itertools import product
from pathlib import Path

import pytest

from support.ansible import playbook
from support.fleet import DOWN, UP, failed_machines, failures, inventory, plan, published_failures
from support.mirror import mirror
from support.modules import config_of, guests, vm

RESTART, PATCH, PRUNE, SSH_CONFIG = (
    f"drawbridge.proxmox.{name}" for name in ("restart", "patch", "prune", "ssh_config")
)
WHO = {"name": "who", "raw": "id -un"}
CONFIRM = ("-e", "confirm=true")
_VARIABLES = {
    "api_host": "HOST",
    "api_port": "PORT",
    "api_user": "USER",
    "api_token_id": "TOKEN_ID",
    "api_token_secret": "TOKEN_SECRET",
    **{name: name.upper() for name in ("ca_path", "bastion", "ssh_config", "ssh_user", "ssh_private_key_file")},
}


def settings(site, prefix="proxmox_"):
    names = {name: f"PROXMOX_{variable}" for name, variable in _VARIABLES.items()}
    return {prefix + name: site.env[variable] for name, variable in names.items() if variable in site.env}


def on(hosts, *tasks):
    return {"hosts": hosts, "gather_facts": False, "tasks": tasks}


def names(site):
    return [each["name"] for each in guests(site)]


def twin(lab, name, vmid, **more):
    """As both labs have it, but for its user, who shows which lab a play has reached."""
    user = f"ops{lab.env['PROXMOX_BASTION'].rpartition(':')[2]}"
    options = {"name": name, "vmid": vmid, "clone": "debian-13", "node": "pve1", **more}
    options["nics"] = [{"slot": "net0", "ip": f"127.20.0.{vmid}/16"}]
    return {**options, "cloud_init": {"user": user, "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}}


def test_two_labs_with_the_same_vm_names_ids_and_addresses(start_lab, tmp_path):
    a, b = start_lab(), start_lab()
    if a.env["PROXMOX_PORT"] != b.env["PROXMOX_PORT"]:
        pytest.skip("Only root's labs have the same API address.")
    hosts = {
        "a-web": {"provision_vm": twin(a, "web", 101), **settings(a), "proxmox_cluster": "fra"},
        # The settings in a layer outrank the environment's, which are those of the other lab.
        "b-web": {"provision_vm": twin(b, "web", 101), "provision_vm__site": settings(b, "")},
    }
    fleet = inventory(hosts, provision_spread="web", ansible_connection="drawbridge.proxmox.ssh")
    bring_up(a, fleet)
    reach_each_guest(a, b, fleet, tmp_path)
    # With no name for either, only their bastions tell them apart.
    del hosts["a-web"]["proxmox_cluster"]
    plan_and_prune(a, b, fleet, tmp_path)
    work_on_one(a, b, fleet, tmp_path)


def label(lab):
    return f"127.20.0.11 via {lab.env['PROXMOX_BASTION'].partition('@')[2]}"


def bring_up(a, fleet):
    run = playbook(a.env, UP, inventory=fleet)
    [table] = [each.result["msg"] for each in run.results if each.task == "Machines"]
    assert [line.split()[:6] for line in table] == [
        ["HOST", "CLUSTER", "VMID", "NODE", "STATUS", "ADDRESS"],
        ["a-web", "fra", "101", "pve1", "running", "127.20.0.101"],
        ["b-web", "127.20.0.11", "101", "pve1", "running", "127.20.0.101"],
    ], run.output
    assert run.artifacts["drawbridge_machines"]["b-web"]["cluster"] == "127.20.0.11"


def reach_each_guest(a, b, fleet, folder):
    """Each is a declared host and a listed one, and is reached by our two connections and by OpenSSH."""
    users, options = {}, ["-e", f"ssh_config_file={folder}/fleet.conf"]
    for name, lab in (("a", a), ("b", b)):
        users |= dict.fromkeys((f"{name}-web", f"{name}-listed"), twin(lab, "web", 101)["cloud_init"]["user"])
        options += ["-i", source(folder, name, lab, hostnames=[f"'{name}-listed'"])]
    by_agent = {"name": "who", "raw": "ls /home", "vars": {"ansible_connection": "drawbridge.proxmox.agent"}}
    plays = [on("all", WHO, by_agent), {"import_playbook": SSH_CONFIG}]
    run = playbook(a.env, plays, *options, inventory=fleet)
    answers = [(each.host, each.result.get("stdout", "").split()) for each in run.results if each.task == "who"]
    for host in users:
        argv = ["ssh", "-F", folder / "fleet.conf", "-o", "BatchMode=yes", host, "id -un"]
        answers.append((host, subprocess.check_output(argv, stdin=subprocess.DEVNULL, text=True).split()))
    found = sorted((host, user) for host, words in answers for user in set(users.values()) if user in words)
    assert found == sorted([*users.items()] * 3), run.output


def plan_and_prune(a, b, fleet, folder):
    for lab in (a, b):
        vm(lab, name="web", cpu={"cores": 3})
        vm(lab, name="old", vmid=102, owner="lab")
    old = {"provision_vm": {"name": "old", "state": "present"}, **settings(a), "provision_spread": None}
    fleet["all"]["hosts"]["a-old"] = old
    run, document = plan(a, fleet, folder)
    assert [(each["host"], each["cluster"], each["action"], each["restart"]) for each in document["vms"]] == [
        ("a-old", label(a), "none", False),
        ("a-web", label(a), "none", True),
        ("b-web", label(b), "none", True),
        (None, label(b), "orphan", False),
    ], run.output
    assert f"! web (cluster {label(b)}, host b-web, VM 101 on pve1) waits for a restart" in run.output
    assert f"Cluster {label(b)}: 1 will need a restart, 1 orphaned." in run.output

    run = playbook(a.env, PRUNE, *CONFIRM, "-e", f"plan_digest={document['digest']}", inventory=fleet)
    assert f"old (cluster {label(b)}, VM 102 on" in run.output
    assert (run.rc, names(a), names(b)) == (0, ["web", "old"], ["web"]), run.output


def work_on_one(a, b, fleet, folder):
    """Under a limit, which keeps every request away from the other."""
    (folder / "tasks.yml").write_text(json.dumps([WHO]))
    stop = {"drawbridge.proxmox.vm": {"state": "stopped"}, "ignore_errors": True}
    plays = [*({"import_playbook": each} for each in (RESTART, PATCH, DOWN)), on("b-web", stop, WHO)]
    before, options = len(a.requests()), ("--limit", "b-web", "-e", f"patch_tasks={folder}/tasks.yml")
    run = playbook(a.env, plays, *CONFIRM, *options, inventory=fleet)
    assert run.output.count(f"Batch 1: b-web (cluster {label(b)})") == 2, run.output
    assert run.artifacts["drawbridge_removed"]["b-web"]["cluster"] == label(b)
    assert (a.requests()[before:], names(a), names(b)) == ([], ["web", "old"], [])
    for status, each in zip(("failed", "unreachable"), run.results[-2:], strict=True):
        assert (each.status, each.result["cluster"]) == (status, label(b))
        assert each.result["msg"].count(f"Cluster {label(b)}: ") == 1


def test_a_problem_is_only_its_own_clusters(start_api):
    a, b = start_api("a"), start_api("b")
    vm(a, name="old", owner="lab")
    web = {"name": "web", "clone": "debian-13", "state": "present"}
    hosts = {
        f"{name}-{kind}": {**settings(site), "proxmox_cluster": name, "provision_vm": {**web, **options}, **more}
        for name, site, node in (("a", a, "pve1"), ("b", b, "pve9"))
        for kind, options, more in (
            ("web", {"node": node}, {"provision_renamed_from": "old"}),
            ("db", {"name": "db", "node": "pve8"}, {}),
        )
    }
    # a-www's VM was called app, as a host of the other cluster still is.
    address = {"nics": [{"slot": "net0", "ip": "127.20.0.50/16"}]}
    vm(a, **web | address | {"name": "app"}, owner="lab")
    hosts["a-www"] = {**settings(a), "provision_vm": {**web, **address, "name": "www", "state": "started"}}
    hosts["b-app"] = {**settings(b), "provision_vm": {**web, "name": "app"}}
    run = playbook({}, UP, inventory=inventory(hosts))
    found = [(each["cluster"], each["cause"], each["hosts"]) for each in run.artifacts["drawbridge_failures"]]
    renamed = found.pop([each[2] for each in found].index(["a-www"]))
    assert "no host has its name" in renamed[1]
    assert sorted(found) == [
        ("a", "Cluster a: The cluster has no node pve8. Affects db.", ["a-db"]),
        ("b", "Cluster b: The cluster has no node pve8. Affects db.", ["b-db"]),
        ("b", "Cluster b: The cluster has no node pve9. Affects web.", ["b-web"]),
    ], run.output
    assert failed_machines(run)["a-web"] == "run_stopped"


def test_two_names_for_one_cluster_stop_a_removal(start_api):
    """The hosts of b lack their own settings."""
    a = start_api("a")
    vm(a, name="web", owner="lab")
    hosts = {f"{name}-web": {"proxmox_cluster": name, "provision_vm": {"name": "web"}} for name in "ab"}
    run = playbook(a.env, DOWN, *CONFIRM, "--limit", "b-web", inventory=inventory(hosts))
    assert ([each["code"] for each in failures(run)], names(a)) == (["invalid_option"], ["web"]), run.output


def test_other_nodes_and_other_tokens_are_one_cluster(start_lab, tmp_path):
    lab = start_lab(direct=True)
    token, secret = lab.cluster.add_token()
    other_token = {"proxmox_api_token_id": token, "proxmox_api_token_secret": secret}
    stays_off = {"clone": "debian-13", "state": "present"}
    hosts = {
        "db1": {"provision_vm": stays_off},
        "db2": {"provision_vm": stays_off, "proxmox_api_host": ["127.20.0.12", "127.20.0.11"]},
        "db3": {"provision_vm": stays_off, "proxmox_api_host": "127.20.0.13", **other_token},
    }
    fleet = inventory(hosts, provision_spread="db", provision_nodes=["pve2", "pve3"])
    for name, node in (("db1", "pve2"), ("db2", "pve3")):
        vm(lab, name=name, node=node, clone="debian-13", owner="lab")
    run, document = plan(lab, fleet, tmp_path, "--limit", "db3")
    assert [each["code"] for each in document["problems"]] == ["spread_unmet"], run.output
    assert "cluster" not in document["vms"][0] and "Cluster " not in run.output

    hosts["db3"] |= {"provision_spread": None, "provision_vm": {**stays_off, "name": "db1", "memory": "3G"}}
    run, document = plan(lab, fleet, tmp_path)
    assert [each["code"] for each in document["problems"]] == ["duplicate_name"], run.output
    assert ("clusters" in document, document["totals"]["orphan"]) == (False, 0)


def test_each_cluster_gets_the_templates_that_its_hosts_clone(start_api):
    a, b = start_api("a"), start_api("b")
    web = {"name": "web", "clone": "noble", "state": "present", "node": "pve2"}
    hosts = {
        name: {**settings(site), "proxmox_cluster": name, "provision_vm": web} for name, site in (("a", a), ("b", b))
    }
    with mirror() as port:
        templates = {"noble": {"url": f"http://127.0.0.1:{port}/noble.img", "nodes": ["pve1", "pve2"]}}
        run = playbook({}, UP, inventory=inventory(hosts, cloud_templates=templates))
    [built] = [each.result["templates"] for each in run.results if "templates" in each.result]
    assert [(each["cluster"], each["node"]) for each in built] == list(product("ab", ("pve1", "pve2"))), run.output
    assert (run.rc, names(a), names(b)) == (0, *[["noble", "noble", "web"]] * 2)


def source(folder, name, site, **options):
    file = Path(folder, f"{name}.yml")
    file.write_text(json.dumps({"plugin": "drawbridge.proxmox.vms", **settings(site, ""), **options}))
    return file


def listed_hosts(*sources):
    """By host, the notes of its VM."""
    play = on("all", {"debug": {"var": "proxmox_vm.description"}})
    run = playbook({}, [play], *(word for each in sources for word in ("-i", each)))
    return {each.host: each.result["proxmox_vm.description"] for each in run.results}, " ".join(run.output.split())


def test_hostnames_hold_in_any_order_of_the_sources(start_api, tmp_path):
    a, b = start_api("a"), start_api("b")
    for site, notes in ((a, "in a"), (b, "{{6*7}}")):
        vm(site, name="web", vmid=100, description=notes)
    vm(b, name="db", vmid=101, description="db", tags=["primary"])
    first = source(tmp_path, "a", a, cluster="fra", hostnames=["pool ~ name", "proxmox_cluster ~ '-' ~ name"])
    second = source(
        tmp_path, "b", b, hostnames=["{{ tags[0] }}-{{ proxmox_vm.name }}", "description | replace('*', '')"]
    )
    for sources in ((first, second), (second, first)):
        hosts, output = listed_hosts(*sources)
        assert hosts == {"fra-web": "in a", "primary-db": "db", "{{67}}": "{{6*7}}"}, output
        assert "WARNING" not in output


def test_a_host_that_hostnames_has_named_gets_no_second_vm(start_api, tmp_path):
    a = start_api("a")
    for name in ("web", "db"):
        vm(a, name=name, clone="debian-13", owner="lab")
    declared = {"clone": "debian-13", "state": "present"}
    hosts = {"fra-web": {"provision_vm": declared}, "fra-db": {"provision_vm": {**declared, "name": "db"}}}
    listing = source(tmp_path, "a", a, hostnames=["'fra-' ~ name"])
    run = playbook(a.env, UP, "-i", listing, inventory=inventory(hosts))
    assert (published_failures(run), names(a)) == ([("invalid_option", "fra-web")], ["web", "db"]), run.output


def test_a_restored_copy_on_another_cluster_is_another_host(start_api, tmp_path):
    a, b = start_api("a"), start_api("b")
    smbios = config_of(a, vm(a, name="web", vmid=100, description="a"))["smbios1"]
    vm(b, name="web", vmid=100, description="b", config={"smbios1": smbios})
    again = source(tmp_path, "again", a, ssh_config="none")
    broken = source(tmp_path, "broken", b, hostnames=["'b-' ~"])
    hosts, output = listed_hosts(source(tmp_path, "a", a), again, source(tmp_path, "b", b), broken)
    assert hosts == {"web": "a", "web_100": "b"}, output
    assert "Their hosts are web_100. With the option hostnames" in output
    assert "invalid_option: The expression 'b-' ~ in hostnames cannot be worked out" in output
