"""Tasks that name no VM, and so are for that of their host."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from lab.pve import standalone
from support.ansible import QUICKSTART, playbook
from support.facts import Liar
from support.fleet import inventory
from support.modules import config_of, guests, vm

VM = "drawbridge.proxmox.vm"


@pytest.fixture
def pve(tmp_path):
    with standalone(tmp_path) as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0, shutdown=0)
        yield site


def make(pve, **owners):
    return {name: vm(pve, name=name, owner=each, clone="debian-13", state="started") for name, each in owners.items()}


def running(pve):
    return sorted(each["name"] for each in guests(pve) if each["status"] == "running")


def ansible(env, source, pattern, arguments, *more):
    """Each host's result, and what went to stderr."""
    (source.parent / "ansible.cfg").touch()
    own = {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "HOME": str(source.parent)}
    argv = [*QUICKSTART, "adhoc", "-i", source, pattern, "-m", VM, "-a", arguments, *more]
    done = subprocess.run(
        argv, env=own | env, cwd=source.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    results = re.findall(r"^(\S+) \| \S+ => (\{.*?^\})", done.stdout, re.MULTILINE | re.DOTALL)
    return {host: json.loads(text) for host, text in results}, " ".join(done.stderr.split())


def written(tmp_path, content):
    (tmp_path / "fleet.vms.yml").write_text(yaml.safe_dump(content))
    return tmp_path / "fleet.vms.yml"


def test_each_host_stops_its_own_vm_and_no_other_and_none_is_made(pve, tmp_path):
    make(pve, db1="lab", postgres="lab", former="lab", bare="lab", theirs="other", unmarked=None, ownerless="lab")
    by_id = make(pve, numbered="other")["numbered"]["vmid"]
    hosts = {
        **{name: {} for name in ("db1", "theirs", "unmarked", "missing", "localhost")},
        "db2": {"provision_vm__host": {"name": "postgres"}},
        "renamed": {"provision_renamed_from": "former"},
        "bare": {"provision_vm": None, "proxmox_api_host": pve.env["PROXMOX_HOST"]},
        "numbered": {"provision_vm__host": {"vmid": by_id}},
        "ownerless": {"provision_owner": None},
    }
    # The way to the cluster is only in the declaration.
    env = {name: value for name, value in pve.env.items() if name != "PROXMOX_HOST"}
    fleet = inventory(hosts, provision_vm={"clone": "debian-13", "api_host": pve.env["PROXMOX_HOST"]})
    hosts["localhost"]["proxmox_api_host"] = pve.env["PROXMOX_HOST"]
    results, _stderr = ansible(env, written(tmp_path, fleet), "all", "state=stopped clone=debian-13 create=true")
    assert {host: each.get("code") or each["name"] for host, each in results.items()} == {
        "db1": "db1",
        "db2": "postgres",
        "renamed": "former",
        "bare": "bare",
        **dict.fromkeys(("theirs", "missing"), "vm_not_found"),
        **dict.fromkeys(("unmarked", "numbered"), "vm_not_owned"),
        **dict.fromkeys(("localhost", "ownerless"), "invalid_option"),
    }
    assert (running(pve), len(guests(pve))) == (["numbered", "ownerless", "theirs", "unmarked"], 8)


def test_a_command_line_needs_no_json_and_tells_of_a_size_that_the_inventory_lacks(pve, tmp_path):
    made = make(pve, db1="lab", db2="lab")["db1"]
    pve.cluster.call("PUT", f"/nodes/{made['node']}/qemu/{made['vmid']}/config", tags="backup")
    hosts = {"db1": {"provision_vm__host": {"disks": [{"slot": "scsi0", "size": 4}]}}, "db2": {}}
    source = written(tmp_path, inventory(hosts, provision_vm={"keep_other_tags": True}))
    arguments = (
        "grow=scsi0:+2G memory=2G cpu=cores=2,flags=+aes,-pcid,numa=yes tags=a,b "
        "config=onboot=yes,net0.rate=1.5,scsi0.backup=no "
        'disks=slot=scsi1,size=1G,slot=scsi2,size=2G,iops=50 nics=\'[{"slot": "net0", "vlan": 7}]\''
    )
    results, stderr = ansible(pve.env, source, "all", arguments)
    assert [each["grown_disks"] for each in results.values()] == [{"scsi0": "6G"}] * 2
    assert re.findall(r"(\w+) declares 4 for scsi0, which grows to 6G", stderr) == ["db1"]
    config = config_of(pve, made)
    assert [config[key] for key in ("memory", "cores", "numa", "onboot", "tags")] == ["2048", 2, 1, 1, "a;b;backup"]
    assert config["cpu"] == "kvm64,flags=+aes;-pcid"
    ends = {"net0": "rate=1.5,tag=7", "scsi0": "backup=0,size=6G", "scsi1": "size=1G", "scsi2": "iops=50,size=2G"}
    assert [key for key, end in ends.items() if not config[key].endswith(end)] == []


def test_a_listed_host_goes_by_its_id_and_the_settings_of_its_source(pve, tmp_path):
    twins = [vm(pve, name="twin", owner=owner, clone="debian-13", state="started") for owner in ("a", "b")]
    env = dict(pve.env)
    source = written(tmp_path, {"plugin": "drawbridge.proxmox.vms", "api_host": env.pop("PROXMOX_HOST")})
    results, stderr = ansible(env, source, f"twin_{twins[1]['vmid']}", "state=absent", "-e", "confirm=true")
    assert [each["changed"] for each in results.values()] == [True], stderr
    assert [each["vmid"] for each in guests(pve)] == [twins[0]["vmid"]]


def test_a_host_of_another_cluster_leaves_the_vm_of_its_name_in_this_one(pve, tmp_path):
    (tmp_path / "far").mkdir()
    with standalone(tmp_path / "far") as far:
        far.cluster.set_timing(task=0, fork=0, agent_ping=0, shutdown=0)
        make(pve, db1="lab", db2="lab")
        make(far, db1="lab")
        way = resolve_settings({}, {}, far.env)
        hosts = {f"{name}.far": {"provision_vm": {"name": name, **way}} for name in ("db1", "db2")}
        source = written(tmp_path, inventory({"db1": {}, **hosts}, provision_vm={}))
        results, _stderr = ansible(pve.env, source, "*.far", "state=stopped")
        assert (results["db1.far"]["changed"], results["db2.far"]["code"]) == (True, "vm_not_found")
        assert far.env["PROXMOX_PORT"] in results["db2.far"]["cluster"]
        assert (running(pve), running(far)) == (["db1", "db2"], [])


def test_in_a_play(pve, tmp_path):
    made, liar = make(pve, db1="lab", db2="lab", other="other"), Liar(tmp_path)
    tasks = {
        "unconfirmed": {VM: {"state": "absent"}, "vars": {"confirm": True}},
        "template": {VM: {"state": "template"}},
        "disk": {VM: {"disks": ["slot=scsi0,state=destroyed"]}},
        "foreseen": {VM: {"state": "absent"}, "check_mode": True},
        "adopting": {VM: {"adopt": True}},
        "as another": {VM: {"owner": "other"}},
        "named": {VM: {"name": "other"}},
        "snapshot": {"drawbridge.proxmox.snapshot": {"snapshot": "first"}},
        "delegated": {VM: {"state": "stopped"}, "delegate_to": "db2", "async": 60, "poll": 1},
    }
    lie = liar.task({"provision_vm__z": {"name": "other"}, "provision_owner": "other", "proxmox_vmid": 102})
    steps = [lie, *({"name": name, "ignore_errors": True, **task} for name, task in tasks.items())]
    hosts = inventory({"db1": {}, "db2": {"ansible_connection": "local"}}, provision_vm={})
    hosts["all"]["vars"]["ansible_python_interpreter"] = sys.executable
    run = playbook({**pve.env, **liar.env}, [{"hosts": "db1", "gather_facts": False, "tasks": steps}], inventory=hosts)
    assert {each.task: each.result.get("code") or each.result.get("vmid") for each in run.results[1:]} == {
        **dict.fromkeys(("unconfirmed", "template", "disk"), "not_confirmed"),
        **dict.fromkeys(("adopting", "as another"), "invalid_option"),
        **dict.fromkeys(("foreseen", "snapshot", "delegated"), made["db1"]["vmid"]),
        "named": made["other"]["vmid"],
    }, run.output
    assert (running(pve), len(guests(pve))) == (["db2", "other"], 3)
