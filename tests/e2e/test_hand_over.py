"""What `up` lets later plays trust, and what it keeps from Proxmox."""

from support.ansible import playbook
from support.modules import config_of, guests

LOG_IN = [
    {"ansible.builtin.import_playbook": "drawbridge.proxmox.up"},
    {"hosts": "all", "gather_facts": False, "tasks": [{"name": "who", "raw": "uname -n"}]},
]
LOGIN = {"user": "ops", "ssh_keys": ["{{ lookup('env', 'LAB_SSH_PUBLIC_KEY') }}"]}


def without_agent(last, **variables):
    nics = [{"slot": "net0", "ip": f"127.20.0.{last}/16"}]
    return {"provision_vm": {"clone": "debian-13", "agent": False, "nics": nics, "cloud_init": LOGIN}, **variables}


def test_a_first_use_is_never_trusted_against_an_explicit_yes(shared_lab, tmp_path):
    config = tmp_path / "ssh_config"
    config.write_text(
        f"Host 127.20.0.52\n StrictHostKeyChecking yes\nHost *\n Include {shared_lab.env['PROXMOX_SSH_CONFIG']}\n"
    )
    hosts = {
        "unsaid": without_agent(51),
        "by-config": without_agent(52),
        "by-arguments": without_agent(53, ansible_ssh_common_args="-o StrictHostKeyChecking=yes"),
    }
    inventory = {"all": {"vars": {"provision_owner": "lab"}, "hosts": hosts}}
    done = playbook({**shared_lab.env, "PROXMOX_SSH_CONFIG": str(config)}, LOG_IN, inventory=inventory)
    outcomes = {each.host: each for each in done.results if each.task == "who"}
    assert outcomes.pop("unsaid").result["stdout"].strip() == "unsaid", done.output
    assert {host: "host_key_unknown" in str(each.result) for host, each in outcomes.items()} == {
        "by-config": True,
        "by-arguments": True,
    }


def test_up_gives_proxmox_no_password_that_the_agent_will_set(shared_lab):
    declared = {"clone": "windows-2025", "state": "stopped", "cloud_init": {"password": "Adm1n-pass"}}
    hosts = {
        "by-agent": {"provision_vm": declared},
        "unset": {"provision_vm": {**declared, "unset": ["cipassword"]}},
        "no-agent": {"provision_vm": {**declared, "agent": False}},
        "not-set-up": {"provision_vm": declared, "windows_bootstrap_method": "none"},
    }
    inventory = {"all": {"vars": {"provision_owner": "lab"}, "hosts": hosts}}
    done = playbook(shared_lab.env, "drawbridge.proxmox.up", inventory=inventory)
    assert done.rc == 0, done.output
    held = {guest["name"] for guest in guests(shared_lab) if "cipassword" in config_of(shared_lab, guest)}
    assert held == {"no-agent", "not-set-up"}


def test_nor_does_a_play_that_includes_both_roles(shared_lab):
    declared = {"clone": "windows-2025", "state": "stopped", "cloud_init": {"password": "Adm1n-pass"}}
    provision, bootstrap = (
        {"include_role": {"name": f"drawbridge.proxmox.{name}"}} for name in ("provision", "windows_bootstrap")
    )
    tasks = [provision, {"block": [bootstrap], "when": "provision_machine.status == 'running'"}]
    inventory = {"all": {"hosts": {"included": {"provision_owner": "lab", "provision_vm": declared}}}}
    done = playbook(shared_lab.env, [{"hosts": "all", "gather_facts": False, "tasks": tasks}], inventory=inventory)
    [made] = [guest for guest in guests(shared_lab) if guest["name"] == "included"]
    assert (done.rc, "cipassword" in config_of(shared_lab, made)) == (0, False), done.output
