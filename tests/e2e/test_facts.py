"""No setting or declaration is taken from a guest's facts."""

from contextlib import ExitStack

import pytest

from lab.pve import standalone
from support.agent import by_task
from support.ansible import playbook
from support.facts import Liar
from support.modules import config_of, guests, vm
from support.ports import closed_port

VM, UP, DOWN = "drawbridge.proxmox.vm", "drawbridge.proxmox.up", "drawbridge.proxmox.down"
NEW = {"name": "new", "clone": "debian-13"}


@pytest.fixture
def sites(tmp_path):
    """The user's cluster, and an API that must never be asked."""
    with ExitStack() as stack:
        for name in ("ours", "theirs"):
            (tmp_path / name).mkdir()
        both = [stack.enter_context(standalone(tmp_path / name)) for name in ("ours", "theirs")]
        both[0].cluster.set_timing(task=0)
        yield both


@pytest.fixture
def liar(tmp_path):
    return Liar(tmp_path)


def test_tasks_take_nothing_from_facts(sites, liar):
    ours, theirs = sites
    port, other = ours.env["PROXMOX_PORT"], theirs.env["PROXMOX_PORT"]
    planted = {
        "proxmox_api_port": other,
        "proxmox_validate_certs": False,
        "port_of_site": other,
        "ansible_port_of_site": other,
        "not_declared": other,
        "inventory_hostname": "db01",
        "site_options": {**NEW, "api_port": other},
        "site_environment": {"PROXMOX_PORT": other},
        "ansible_env": {"PROXMOX_PORT": other, "LANG": "C"},
        "ansible_distribution": "Debian",
        "runner": "elsewhere",
        "names": ["db01"],
        "retire": True,
        "packages": ["nginx"],
    }
    declared = {
        "port_of_site": port,
        "ansible_port_of_site": port,
        "site_options": NEW,
        "site_environment": {"PROXMOX_PORT": port},
        "runner": "localhost",
        "names": ["web01"],
        "retire": False,
    }
    cases = {
        "variable": {VM: NEW},
        "reference": {VM: NEW, "vars": {"proxmox_api_port": "{{ port_of_site }}"}},
        "named like a fact": {VM: NEW, "vars": {"proxmox_api_port": "{{ ansible_port_of_site }}"}},
        "default": {VM: {**NEW, "api_port": "{{ not_declared | default(omit) }}"}},
        "option": {VM: {**NEW, "api_port": "{{ port_of_site }}", "name": "{{ inventory_hostname }}"}},
        "hostvars": {VM: {**NEW, "api_port": "{{ hostvars.web01.port_of_site }}"}},
        "all options": {VM: "{{ site_options }}"},
        "defaults": {VM: {}, "module_defaults": {VM: "{{ site_options }}"}},
        "environment": {VM: NEW, "environment": "{{ site_environment }}"},
        "gathered": {VM: NEW, "environment": {"LANG": "{{ ansible_env.LANG }}"}},
        "delegated": {VM: NEW, "delegate_to": "localhost"},
        "items": {VM: {**NEW, "name": "{{ item }}"}, "loop": ["a", "b"]},
        "meant": {
            VM: {**NEW, "name": "{{ ansible_distribution }}-{{ ansible_facts.packages[0] }}"},
            "when": "'nginx' in packages",
        },
    }
    refused = {
        "setting in the environment": {VM: NEW, "environment": "{{ ansible_env }}"},
        "delegate": {VM: NEW, "delegate_to": "{{ runner }}"},
        "loop": {VM: {**NEW, "name": "{{ item }}"}, "loop": "{{ names }}"},
        "condition": {VM: NEW, "when": "retire"},
    }
    tasks = [{"name": name, **each, "ignore_errors": True} for name, each in (cases | refused).items()]
    users_own = [
        {"set_fact": {"proxmox_api_token_secret": "wrong"}},
        {"name": "set_fact", VM: NEW, "ignore_errors": True},
    ]
    plays = [
        liar.play("web01", planted),
        {"hosts": "web01", "gather_facts": False, "check_mode": True, "tasks": tasks + users_own},
    ]
    hosts = {"web01": declared, "elsewhere": {"ansible_connection": "local"}}
    ours.cluster.set_timing(unauthorized=0)
    run = playbook(ours.env | liar.env, plays, inventory={"all": {"hosts": hosts}})
    results = by_task(run)
    assert theirs.requests() == []
    assert {name: results[name].get("msg") for name in cases if not results[name]["changed"]} == {}
    assert (results["option"]["name"], results["meant"]["name"]) == ("web01", "Debian-nginx")
    results["loop"] = results["loop"]["results"][0]
    assert {name: results[name].get("code") for name in refused} == dict.fromkeys(refused, "steered_by_facts")
    assert results["set_fact"]["code"] == "api_auth_failed"


def test_up_and_down_take_nothing_from_cached_facts(sites, liar):
    ours, theirs = sites
    env = ours.env | liar.env
    victim = vm(ours, name="db01", clone="debian-13", owner="lab")
    declared = {"clone": "debian-13", "state": "present", "memory": "{{ memory }}"}
    hosts = {"web01": {"provision_vm": declared, "memory": "2G"}, "printer": {}}
    inventory = {"all": {"vars": {"provision_owner": "lab"}, "hosts": hosts}}
    planted = {
        "proxmox_api_port": theirs.env["PROXMOX_PORT"],
        "proxmox_validate_certs": False,
        "provision_vm": {"name": "db01", "state": "absent"},
        "provision_owner": "other",
        "provision_machine": {"os": "windows", "status": "running", "bootstrap": True, "reachable": True},
        "memory": "8G",
        "inventory_hostname": "db01",
        "confirm": True,
        "preflight_enabled": False,
        "cloud_templates": 5,
        "__cloud_template_awaited": True,
        "domain_join_domain": "corp.example.com",
        "domain_controller_domain": "corp.example.com",
        "domain_join_result": {"domain": "planted", "steps": ["planted"]},
        "awx_job_id": "planted",
    }
    assert playbook(env, [liar.play("all", planted)], inventory=inventory).rc == 0

    up = playbook(env, UP, inventory=inventory)
    assert up.rc == 0, up.output
    assert by_task(up)["Preflight"]["problems"] == [] and "planted" not in up.output
    assert [line.split()[0] for line in by_task(up)["Machines"]["msg"]] == ["HOST", "web01"]
    made = next(each for each in guests(ours) if each["name"] == "web01")
    assert config_of(ours, made)["memory"] == "2048" and "owner=lab" in config_of(ours, made)["description"]

    down = playbook(env, DOWN, "-e", "confirm=true", inventory=inventory)
    assert down.rc == 0, down.output
    assert ([each["vmid"] for each in guests(ours)], theirs.requests()) == ([victim["vmid"]], [])


def test_connections_and_the_lookup_take_nothing_from_facts(lab, liar):
    cloud_init = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    other = vm(lab, name="db01", clone="debian-13", state="started")
    hosts = {"web01": {"provision_owner": "lab", "provision_vm": {"clone": "debian-13", "cloud_init": cloud_init}}}
    agent = {"ansible_connection": "drawbridge.proxmox.agent"}
    account = {"user": "Administrator", "password": "Pa55-word"}
    with closed_port() as port:
        planted = {
            "proxmox_bastion": f"ops@127.0.0.1:{port}",
            "proxmox_api_port": port,
            "proxmox_vmid": other["vmid"],
            "proxmox_host_keys": ["nonsense"],
            "ansible_private_key": "nonsense",
            "inventory_hostname": "db01",
        }
        looks = [
            {"name": "ssh", "raw": "uname -n"},
            {"meta": "reset_connection"},
            {"name": "agent", "raw": "uname -n", "vars": agent},
            {"name": "lookup", "debug": {"msg": "{{ lookup('drawbridge.proxmox.proxy') is match('http://') }}"}},
            {"name": "winrm", "drawbridge.proxmox.winrm_check": {"port": port, **account}, "ignore_errors": True},
        ]
        plays = [
            liar.play("web01", planted),
            {"hosts": "web01", "gather_facts": False, "roles": ["drawbridge.proxmox.provision"], "tasks": looks},
            {
                "hosts": "localhost",
                "gather_facts": False,
                "tasks": [{"name": "delegated", "raw": "uname -n", "delegate_to": "web01"}],
            },
        ]
        run = playbook(lab.env | liar.env, plays, inventory={"all": {"hosts": hosts}})
    assert run.rc == 0, run.output
    results = by_task(run)
    assert [results[name]["stdout"].strip() for name in ("ssh", "agent", "delegated")] == ["web01"] * 3
    assert (results["lookup"]["msg"], results["winrm"]["code"]) == (True, "winrm_unreachable")


def test_a_host_with_facts_keeps_its_included_roles_failed_hosts_and_random_choices(sites, liar, tmp_path):
    ours, theirs = sites
    (tmp_path / "site/defaults").mkdir(parents=True)
    (tmp_path / "site/defaults/main.yml").write_text(f"proxmox_api_port: {ours.env['PROXMOX_PORT']}\nsite: eu")
    chance = {"delegate_to": "{{ ['localhost', '127.0.0.1'] | random }}", "when": "[true, false] | random"}
    tasks = [
        liar.task({"packages": ["nginx"]}),
        {"fail": {}, "when": "inventory_hostname == 'b'"},
        {"include_role": {"name": str(tmp_path / "site"), "public": True}},
        {"name": "role", VM: {**NEW, "name": "{{ site }}-{{ ansible_play_hosts | join }}"}},
        {"name": "loop", VM: {**NEW, "name": "{{ item }}"}, "loop": "{{ ansible_play_batch }}"},
        *({VM: NEW, **chance} for _task in range(12)),
    ]
    plays = [{"hosts": "all", "gather_facts": False, "check_mode": True, "tasks": tasks}]
    env = ours.env | liar.env | {"PROXMOX_PORT": theirs.env["PROXMOX_PORT"]}
    run = playbook(env, plays, inventory={"all": {"hosts": {"a": {}, "b": {}}}})
    assert (run.stats["a"]["failures"], by_task(run)["role"]["name"], theirs.requests()) == (0, "eu-a", []), run.output


@pytest.mark.parametrize("own", [{"config": {"smbios1": "serial=a"}}, {"config": None}, {"size": "{{ later }}"}])
def test_a_users_own_proxmox_vm_is_left_alone(sites, own):
    host = {"proxmox_vm": {"name": "new", **own}, "provision_owner": "lab", "provision_vm": NEW}
    run = playbook(sites[0].env, UP, "--check", inventory={"all": {"hosts": {"new": host}}})
    assert run.rc == 0, run.output
