"""What `up` and `down` need before they change anything: an owner, a confirmation, and the host's own VM."""

import json

import pytest

from support.agent import by_task
from support.ansible import playbook
from support.modules import guests, vm, writes

VM, UP, DOWN = "drawbridge.proxmox.vm", "drawbridge.proxmox.up", "drawbridge.proxmox.down"
DECLARED = {"provision_vm": {"clone": "debian-13", "state": "present"}}
ROLE = "drawbridge.proxmox.provision"


def play(*tasks, hosts="all"):
    return {"hosts": hosts, "gather_facts": False, "tasks": tasks}


def failures(run):
    return [each.result for each in run.results if each.status == "failed"]


@pytest.mark.parametrize(
    ("name", "args"),
    [(UP, ()), (UP, ("-e", "preflight_enabled=false")), (DOWN, ("-e", "confirm=true"))],
    ids=["up", "up without preflight", "down"],
)
def test_a_missing_owner_is_one_error_before_any_change(start_api, name, args):
    pve = start_api("pve")
    vm(pve, name="db01", clone="debian-13", owner="drawbridge")
    vm(pve, name="owned", clone="debian-13", owner="lab")
    before = len(pve.requests())
    hosts = {"db01": DECLARED, "db02": DECLARED, "printer": {}}
    hosts["owned"] = {"provision_owner": "lab", "provision_vm": {"memory": "3G"}}
    run = playbook(pve.env, name, *args, inventory={"all": {"hosts": hosts}})
    (failure,) = failures(run)
    assert "`provision_owner: drawbridge`" in failure["fix"] and "Affects db01, db02." in failure["cause"]
    assert (run.rc, writes(pve, before)) == (2, [])


def test_the_role_needs_an_owner_but_no_confirmation(start_api):
    pve = start_api("pve")
    vm(pve, name="db01", clone="debian-13", owner="drawbridge")
    remove = {"import_role": {"name": ROLE, "tasks_from": "remove"}}
    tasks = [
        {"import_role": {"name": ROLE}, "ignore_errors": True, "check_mode": True},
        {**remove, "ignore_errors": True},
        {**remove, "vars": {"provision_owner": "drawbridge"}},
    ]
    run = playbook(pve.env, [play(*tasks)], inventory={"all": {"hosts": {"db01": DECLARED}}})
    assert ["provision_owner: drawbridge" in each["fix"] for each in failures(run) if "fix" in each] == [True, True]
    assert (run.rc, guests(pve)) == (0, []), run.output


def test_only_an_extra_variable_arms_down(start_api):
    pve = start_api("pve")
    names = ["by-inventory", "by-set-fact", "dry-run-off"]
    for name in names:
        vm(pve, name=name, clone="debian-13", owner="lab", ostype="win11")
    before = len(pve.requests())
    member = {"domain_join_domain": "corp.example.com", "domain_join_user": "a", "domain_join_password": "Pa55-word"}
    shared = {**DECLARED, "provision_owner": "lab", "confirm": True}
    hosts = {"by-inventory": {}, "by-set-fact": {}, "dry-run-off": {**member, "domain_join_server": "127.0.0.1"}}
    plays = [
        play({"set_fact": {"confirm": True}}, hosts="by-set-fact"),
        play({"set_fact": {"provision_dry_run": False}}, hosts="dry-run-off"),
        {"import_playbook": DOWN, "vars": {"confirm": True}},
    ]
    inventory = {"all": {"vars": shared, "hosts": hosts}}
    run = playbook(pve.env, plays, inventory=inventory)
    assert (run.rc, writes(pve, before), sum(each["changed"] for each in run.stats.values())) == (0, [], 0), run.output
    assert "only as an extra variable" in by_task(run)["Machines"]["msg"][-1]

    # As a survey gives it.
    run = playbook(pve.env, DOWN, "-e", json.dumps({"confirm": "true"}), "--limit", "by-*", inventory=inventory)
    assert (run.rc, [each["name"] for each in guests(pve)]) == (0, ["dry-run-off"]), run.output


@pytest.fixture
def twins(start_api, tmp_path):
    """Two clusters with pg1 as VM 100, and an inventory source for the second."""
    near, far = start_api("near"), start_api("far")
    for site in (near, far):
        vm(site, name="pg1", vmid=100, clone="debian-13", owner="lab", state="started")
    vm(far, name="pg2", vmid=101, clone="debian-13", owner="lab")
    names = {"api_host": "HOST", "api_port": "PORT", "api_user": "USER", "ca_path": "CA_PATH"}
    names |= {"api_token_id": "TOKEN_ID", "api_token_secret": "TOKEN_SECRET"}
    settings = {option: far.env[f"PROXMOX_{name}"] for option, name in names.items()}
    (tmp_path / "vms.yml").write_text(json.dumps({"plugin": "drawbridge.proxmox.vms", **settings}))
    return near, far, tmp_path / "vms.yml"


def test_a_listed_host_is_not_acted_on_in_another_cluster(twins):
    near, _far, source = twins
    before = len(near.requests())
    own = {"name": "{{ inventory_hostname }}"}
    tasks = [
        {VM: {**own, "state": "stopped", "clone": "debian-13"}},
        {VM: {"vmid": "{{ proxmox_vm.vmid }}", "state": "stopped"}},
        {"drawbridge.proxmox.snapshot": {**own, "snapshot": "before"}},
        {VM: {"name": "other-{{ inventory_hostname }}", "clone": "debian-13"}, "check_mode": True},
    ]
    variables = json.dumps({**DECLARED, "provision_owner": "lab", "confirm": True})
    plays = [play(*({**each, "ignore_errors": True} for each in tasks)), {"import_playbook": DOWN}]
    run = playbook(near.env, plays, "-e", variables, inventory=source)
    codes = {host: [each.result.get("code") for each in run.results if each.host == host] for host in ("pg1", "pg2")}
    assert codes["pg1"][:4] == [*["vm_uuid_mismatch"] * 3, None] and codes["pg1"][-1] == "vm_uuid_mismatch", run.output
    assert codes["pg2"][:4] == [*["vm_not_found"] * 3, None]

    up = playbook(near.env, UP, "-e", variables, inventory=source)
    assert {each["code"] for each in failures(up)[0]["problems"]} == {"vm_uuid_mismatch", "vm_not_found"}
    assert writes(near, before) == []


def test_a_listed_host_is_rebuilt_in_its_own_cluster(twins):
    _near, far, source = twins
    own = {"name": "{{ inventory_hostname }}"}
    tasks = [
        {VM: {**own, "state": state, "clone": "debian-13"}} for state in ("stopped", "absent", "present", "started")
    ]
    run = playbook(far.env, [play(*tasks, hosts="pg1")], inventory=source)
    assert (run.rc, run.stats["pg1"]["changed"]) == (0, 4), run.output
