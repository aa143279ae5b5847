"""The role windows_bootstrap on each kind of template.

Setup takes long, so one first run serves the tests that only look. A test that changes a guest has its own.
"""

import hashlib
import json
import ssl
from pathlib import Path
from uuid import uuid4

import pytest

from lab.windows.winrm import READY
from support.bootstrap import INITIAL, Fleet, answers, outcomes, shown_in, steps
from support.domain import LOCAL_PASSWORD, address, disk
from support.modules import guests, writes
from support.stock import await_winrm, make_vm

UP = "drawbridge.proxmox.up"
DNS = {"dns_servers": ["127.20.0.10"]}
ROLE = [{"hosts": "all", "gather_facts": False, "roles": ["drawbridge.proxmox.windows_bootstrap"]}]
WINRM = "drawbridge.proxmox.winrm"


def nic(slot, last, **more):
    return {"slot": slot, "mac": f"BC:24:11:00:00:{last}", "ip": f"127.20.0.{last}/16", **more}


HOSTS = {
    "plain": {
        "provision_vm": {"clone": "windows-2025", "nics": [nic("net0", 41, gateway="127.20.0.1")], "cloud_init": DNS},
    },
    # Cloudbase-Init swaps the cards, loses the name over the password, demands a new password and turns Basic on.
    "cloudbase": {
        "provision_vm": {
            "clone": "windows-2025-cloudbase",
            "nics": [nic("net0", 42, gateway="127.20.0.1"), nic("net1", 43, bridge="vmbr1")],
            "cloud_init": {**DNS, "password": "{{ secret }}"},
        },
        "windows_bootstrap_admin_password": None,
        "ansible_winrm_transport": "credssp",
        "ansible_winrm_server_cert_validation": "ignore",
    },
    # WinRM is stopped, and Administrator disabled. The address comes by DHCP.
    "client": {
        "provision_vm": {
            "clone": "windows-11",
            "nics": [{"slot": "net0", "mac": "BC:24:11:00:00:44", "ip": "dhcp", "ip6": "::1/128"}],
            "cloud_init": {**DNS, "search_domains": ["corp.example.com"]},
        },
        "ansible_port": 5985,
        "windows_bootstrap_allow_from": ["127.20.0.0/24"],
    },
    "no-agent": {
        "provision_vm": {
            "clone": "windows-2025-ready",
            "agent": False,
            "nics": [nic("net0", 45)],
            "cloud_init": {**DNS, "password": INITIAL},
        },
        "ansible_connection": WINRM,
        "windows_bootstrap_name": "renamed",
        "windows_bootstrap_initial_password": INITIAL,
        "ansible_winrm_transport": "credssp",
    },
}


@pytest.fixture(scope="module")
def fleet(ready_lab, tmp_path_factory):
    return Fleet(ready_lab, tmp_path_factory.mktemp("plays"))


@pytest.fixture(scope="module")
def first(fleet):
    for name in ("windows-2025-cloudbase", "windows-11"):
        fleet.lab.cluster.add_template(name)
    before = fleet.rejections()
    done = fleet.run(UP, fleet.log_in, hosts=HOSTS)
    fleet.first_rejections = fleet.rejections() - before
    return done


def test_the_plan_for_a_vm_that_does_not_exist_is_what_then_happens(fleet, first):
    unborn = {**HOSTS["plain"]["provision_vm"], "nics": [nic("net0", 47, gateway="127.20.0.1")]}
    planned = steps(fleet.run(UP, "--check", hosts={"unborn": {"provision_vm": unborn}}))["unborn"]
    assert [step.replace("unborn", "plain").replace(".47", ".41") for step in planned] == steps(first)["plain"]
    assert len(planned) == 7
    assert "unborn" not in [each["name"] for each in guests(fleet.lab)]


def test_later_plays_reach_a_guest_that_is_as_declared(first):
    shared = {"gateways": ["127.20.0.1"], "dns": ["127.20.0.10"], "search": []}
    found = {host: {**answer, "manual": sorted(answer["manual"])} for host, answer in answers(first).items()}
    cards = {last: f"BC-24-11-00-00-{last} 127.20.0.{last}/16" for last in range(41, 46)}
    assert found == {
        "plain": {**shared, "name": "PLAIN", "manual": [cards[41]]},
        "cloudbase": {**shared, "name": "CLOUDBASE", "manual": [cards[42], cards[43]]},
        "client": {**shared, "name": "CLIENT", "manual": ["BC-24-11-00-00-44 ::1/128"], "search": ["corp.example.com"]},
        "no-agent": {**shared, "name": "RENAMED", "manual": [cards[45]], "gateways": []},
    }


def test_a_later_run_reaches_them_too_and_only_reads(fleet, first):
    hosts = {name: {**HOSTS[name], "ansible_connection": WINRM} for name in ("cloudbase", "client")}
    mark = len(fleet.lab.requests())
    assert answers(fleet.run(fleet.log_in, hosts=hosts)) == {name: answers(first)[name] for name in hosts}
    assert writes(fleet.lab, mark) == []


def test_each_guest_has_a_certificate_of_its_own_which_is_pinned(fleet, first):
    pins = {host: result["connection"]["proxmox_winrm_certificate"] for host, result in outcomes(first).items()}
    served = {host: ssl.PEM_cert_to_DER_cert(fleet.certificate(host).read_text()) for host in HOSTS}
    assert pins == {host: hashlib.sha256(der).hexdigest() for host, der in served.items()}
    assert b"Cloudbase-Init" not in served["cloudbase"]
    assert "at https://127.20.0.41:5986/wsman" in first.output


def test_only_what_was_asked_for_is_open(fleet, first):
    settings = {host: fleet.winrm(host) for host in ("plain", "cloudbase", "client")}
    assert [(each["auth"]["Basic"], each["AllowUnencrypted"]) for each in settings.values()] == [(False, False)] * 3
    assert [host for host, each in settings.items() if each["auth"]["CredSSP"]] == ["cloudbase"]
    assert [(rule["port"], rule["profiles"], rule["remote"]) for rule in settings["client"]["firewall"]] == [
        (port, ["Any"], ["127.20.0.0/24"]) for port in ("5986", "5985")
    ]


def test_the_password_is_stored_nowhere(fleet, first):
    files = [file for host in HOSTS for file in fleet.disk(host).rglob("*") if file.is_file()]
    logs = [fleet.lab.dir / "api.jsonl", *files]
    assert [file for file in logs if shown_in(file.read_text(errors="replace"))] == []


def test_only_the_guest_without_an_agent_is_asked_which_of_two_passwords_it_has(fleet, first):
    assert fleet.first_rejections == 1


def test_a_rerun_changes_nothing_and_sends_no_wrong_password(fleet, first):
    before = fleet.rejections()
    again = fleet.run(UP, hosts=HOSTS)
    assert (steps(again), fleet.rejections()) == ({host: [] for host in HOSTS}, before)
    assert [counts["changed"] for counts in again.stats.values()] == [0] * len(HOSTS)


def repair(fleet, number, **variables):
    """Check mode has to foresee the steps and take none, which the real run after it shows by taking them all."""
    name = f"vm{number}"
    done = fleet.run([{**ROLE[0], "check_mode": True}, *ROLE], fleet.log_in, hosts={name: variables})
    planned, taken = (each.result for each in done.results if each.task.endswith("bootstrap : Set up Windows"))
    assert planned["steps"] == taken["steps"]
    return planned, answers(done)[name], done.output


def test_a_rerun_repairs_the_password_the_address_and_the_listener(fleet, workgroup_vm):
    name, old, new = f"vm{workgroup_vm}", f"{address(workgroup_vm)}/16", "127.20.0.46/16"
    fleet.run(ROLE, hosts={name: {}})
    fleet.certificate(name).unlink()
    fleet.winrm(name, firewall=[], AllowUnencrypted=True)
    declared = {"nics": [{"slot": "net0", "ip": new}]}
    planned, answer, _output = repair(
        fleet, workgroup_vm, provision_vm=declared, windows_bootstrap_admin_password="{{ secret }}2"
    )
    assert planned["steps"] == [
        "set the password of Administrator",
        f"remove {old} from net0",
        f"give net0 the address {new}",
        "turn AllowUnencrypted off",
        "replace the HTTPS listener, with a new certificate",
        "open port 5986 in every firewall profile",
    ]
    assert planned["diff"]["before"]["net0 IPv4"] == old
    assert [each.split()[1] for each in answer["manual"]] == [new]


def test_a_rerun_starts_a_disabled_service_and_widens_a_narrowed_rule(fleet, workgroup_vm):
    name = f"vm{workgroup_vm}"
    fleet.run(ROLE, hosts={name: {}})
    rules = [{**each, "profiles": ["Domain"]} for each in fleet.winrm(name)["firewall"]]
    fleet.winrm(name, running=False, start="Disabled", firewall=rules)
    assert repair(fleet, workgroup_vm)[0]["steps"] == [
        "start WinRM, then set up what it lacks",
        "open port 5986 in every firewall profile",
    ]


def test_what_group_policy_holds_is_a_warning_and_no_step(fleet, workgroup_vm):
    settings = {**READY, "auth": {"CredSSP": False, "Basic": True}, "policy": ["Basic"]}
    (disk(fleet.lab, workgroup_vm) / "winrm.json").write_text(json.dumps(settings))
    name = f"vm{workgroup_vm}"
    done = fleet.run(ROLE, hosts={name: {"windows_bootstrap_credssp": True}})
    assert [step for step in steps(done)[name] if step.startswith("turn ")] == ["turn CredSSP on"]
    assert f"On {name}, Group Policy keeps Basic on for WinRM" in done.output


def test_the_role_carries_on_when_an_answer_is_lost(fleet, workgroup_vm):
    name = f"vm{workgroup_vm}"
    vmid = next(each["vmid"] for each in guests(fleet.lab) if each["name"] == name)
    fleet.lab.cluster.inject("POST", f"/{vmid}/agent/exec$", drop="before", skip=1)
    done = fleet.run(ROLE, fleet.log_in, hosts={name: {}})
    assert steps(done)[name].count("set the password of Administrator") == 1
    assert answers(done)[name]["name"] == name.upper()


@pytest.fixture(scope="module")
def refused(fleet):
    """A host for each row of the table below."""
    unfinished, running = make_vm(fleet.lab), make_vm(fleet.lab)
    await_winrm(fleet.lab, unfinished, running)
    state = disk(fleet.lab, unfinished) / "HKLM/SOFTWARE/Microsoft/Windows/CurrentVersion/Setup/State/ImageState"
    state.write_text("IMAGE_STATE_SPECIALIZE_RESEAL_TO_OOBE")
    ids = {each["name"]: each["vmid"] for each in guests(fleet.lab)}
    vmid, name = ids[f"vm{running}"], f"vm{running}"
    hosts = {
        "namesake": {"proxmox_vm": {"vmid": vmid, "name": name, "config": {"smbios1": {"uuid": str(uuid4())}}}},
        "in-setup": {"proxmox_vmid": ids[f"vm{unfinished}"], "windows_bootstrap_timeout": 2},
        "weak": {"proxmox_vmid": vmid, "windows_bootstrap_admin_password": "grüße"},
        "unconnected": {"proxmox_vmid": vmid, "windows_bootstrap_method": "winrm"},
        "linux": {"proxmox_vmid": 9000},
        "stopped": {"proxmox_vmid": 9001},
        "typo": {"windows_bootstrap_timout": 1},
        "sixteen-letters1": {"proxmox_vmid": vmid},
    }
    return outcomes(fleet.run(ROLE, hosts=hosts, rc=2))


@pytest.mark.parametrize(
    ("host", "code", "cause", "fix"),
    [
        ("namesake", "vm_uuid_mismatch", "has the UUID", "own cluster"),
        ("in-setup", "windows_setup_timeout", "RESEAL_TO_OOBE", "answer file"),
        ("weak", "windows_password_refused", "complexity", "digits"),
        ("unconnected", "invalid_option", "needs the connection", "ansible_connection"),
        ("linux", "invalid_option", "l26", "ostype"),
        ("stopped", "vm_not_running", "windows-2025", "Start it"),
        ("typo", "invalid_option", "no variable", "_timeout?"),
        ("sixteen-letters1", "computer_name_invalid", "16 characters", "windows_bootstrap_name"),
    ],
)
def test_a_failure_names_its_cause_and_fix(refused, host, code, cause, fix):
    result = refused[host]
    assert (result["code"], result["changed"]) == (code, False), result
    assert cause in result["cause"] and fix in result["fix"], result


def test_over_winrm_a_member_with_a_domain_login_is_left_alone(fleet, member_vm):
    name, logons = f"vm{member_vm}", Path(fleet.lab.env["LAB_WINDOWS_LOGONS"])
    member = {
        "ansible_connection": "drawbridge.proxmox.winrm",
        "ansible_host": address(member_vm),
        "ansible_port": 5985,
        "ansible_user": "Administrator",
        "windows_bootstrap_method": "winrm",
        "windows_bootstrap_admin_password": LOCAL_PASSWORD,
        "domain_join_login_user": fleet.lab.env["LAB_DOMAIN_ADMIN_USER"],
    }
    before = logons.read_text()
    assert steps(fleet.run(ROLE, fleet.log_in, hosts={name: member})) == {name: []}
    assert logons.read_text().removeprefix(before).count("\n") == 1  # the later play's
