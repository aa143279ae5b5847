"""The role windows_bootstrap on each kind of template. PowerShell is slow to start, so the tests share their runs."""

import base64
import hashlib
import json
import ssl
from pathlib import Path
from urllib.parse import quote_plus
from uuid import uuid4

import pytest

from support.ansible import playbook
from support.modules import guests

UP = "drawbridge.proxmox.up"
PASSWORD, INITIAL = '@it\'s "$x" `Grüße\u20191', "Template-passw0rd"
DNS = {"dns_servers": ["127.20.0.10"]}
ROLE = [{"hosts": "all", "gather_facts": False, "roles": ["drawbridge.proxmox.windows_bootstrap"]}]
WHERE_AM_I = r"""
$cards = @{}
Get-NetAdapter | ForEach-Object { $cards[[string]$_.InterfaceIndex] = $_.MacAddress }
ConvertTo-Json @{
    name = $env:COMPUTERNAME
    manual = @(Get-NetIPAddress | Where-Object PrefixOrigin -eq Manual |
        ForEach-Object { "$($cards[[string]$_.InterfaceIndex]) $($_.IPAddress)/$($_.PrefixLength)" })
    gateways = @(Get-NetRoute | Where-Object DestinationPrefix -like '*/0' | ForEach-Object NextHop)
    dns = @((Get-DnsClientServerAddress -AddressFamily IPv4).ServerAddresses | Select-Object -Unique)
    search = @((Get-DnsClientGlobalSetting).SuffixSearchList)
}
"""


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
        "windows_bootstrap_name": "renamed",
        "windows_bootstrap_initial_password": INITIAL,
        "ansible_winrm_transport": "credssp",
    },
}


class Fleet:
    def __init__(self, lab, directory):
        self.lab = lab
        self.log_in = directory / "log-in.yml"
        tasks = [{"name": "log in", "ansible.builtin.raw": WHERE_AM_I, "changed_when": False}]
        self.log_in.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))

    def run(self, plays, *args, hosts=None, rc=0):
        shared = {"secret": "{{ lookup('env', 'SECRET') }}", "windows_bootstrap_admin_password": "{{ secret }}"}
        inventory = {"all": {"vars": {"provision_owner": "lab", **shared}, "hosts": hosts or HOSTS}}
        done = playbook({**self.lab.env, "SECRET": PASSWORD}, plays, *args, "-vvvv", "--diff", inventory=inventory)
        assert done.rc == rc, [each for each in done.results if each.status in ("failed", "unreachable")] or done.output
        assert not shown_in(done.output + json.dumps([each.result for each in done.results]))
        return done

    def disk(self, host):
        vm = next(each for each in guests(self.lab) if each["name"] == host)
        uuid = self.lab.cluster.call("GET", f"/nodes/{vm['node']}/qemu/{vm['vmid']}/config")["smbios1"].split("=")[1]
        records = Path(self.lab.env["LAB_WINDOWS_DISKS"]).glob("*/Windows/System32/config/drawbridge-password.json")
        return next(record.parents[3] for record in records if uuid in record.read_text())

    def winrm(self, host, **changes):
        file = self.disk(host) / "winrm.json"
        settings = {**json.loads(file.read_text()), **changes}
        if changes:
            file.with_suffix(".new").write_text(json.dumps(settings))
            file.with_suffix(".new").replace(file)
        return settings

    def certificate(self, host):
        (name,) = [each["certificate"] for each in self.winrm(host)["listeners"] if each["transport"] == "HTTPS"]
        return self.disk(host) / name

    def rejections(self):
        return Path(self.lab.env["LAB_WINDOWS_LOGONS"]).read_text().count("\trejected")


def shown_in(text):
    """The ways in which a password, or a telling part of it, is in the text."""
    forms = ["Grüße", json.dumps("Grüße")[1:-1], quote_plus("Grüße"), "`Gr", INITIAL]
    for encoded in (PASSWORD.encode(), PASSWORD.encode("utf-16-le"), json.dumps(PASSWORD).encode()):
        forms += [base64.b64encode(encoded[skip : skip + 15]).decode() for skip in range(3)]
    return [form for form in forms if form in text]


def outcomes(done):
    return {each.host: each.result for each in done.results if each.task.endswith("bootstrap : Set up Windows")}


def steps(done):
    return {host: result["steps"] for host, result in outcomes(done).items()}


def answers(done):
    return {each.host: json.loads(each.result["stdout"]) for each in done.results if each.task == "log in"}


@pytest.fixture(scope="module")
def fleet(windows_lab, tmp_path_factory):
    for name in ("windows-2025-cloudbase", "windows-2025-ready", "windows-11"):
        windows_lab.cluster.add_template(name)
    return Fleet(windows_lab, tmp_path_factory.mktemp("plays"))


@pytest.fixture(scope="module")
def planned(fleet):
    done = fleet.run(UP, "--check", "--limit", "plain")
    assert guests(fleet.lab) == []
    return done


@pytest.fixture(scope="module")
def first(fleet, planned):
    return fleet.run(UP, fleet.log_in)


def test_the_plan_for_a_vm_that_does_not_exist_is_what_then_happens(planned, first):
    assert steps(planned)["plain"] == steps(first)["plain"]
    assert len(steps(first)["plain"]) == 7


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
    # Only the guest without an agent had to be asked which of two passwords it has.
    assert fleet.rejections() == 1


def test_a_rerun_changes_nothing_and_sends_no_wrong_password(fleet, first):
    before = fleet.rejections()
    again = fleet.run(UP)
    assert (steps(again), fleet.rejections()) == ({host: [] for host in HOSTS}, before)
    assert [counts["changed"] for counts in again.stats.values()] == [0] * len(HOSTS)


def test_a_rerun_repairs_what_check_mode_says_it_will(fleet, first):
    fleet.certificate("plain").unlink()
    fleet.winrm("plain", firewall=[], AllowUnencrypted=True)
    rules = fleet.winrm("client")["firewall"]
    fleet.winrm(
        "client", running=False, start="Disabled", firewall=[{**each, "profiles": ["Domain"]} for each in rules]
    )
    fleet.winrm("no-agent", auth={"CredSSP": False, "Basic": True}, policy=["Basic"])
    hosts = {host: HOSTS[host] for host in ("plain", "client", "no-agent")}
    hosts["plain"] = {
        "provision_vm": {"clone": "windows-2025", "nics": [{**nic("net0", 41), "ip": "127.20.0.46/16"}]},
        "windows_bootstrap_admin_password": "{{ secret }}2",
    }
    broken = {host: fleet.winrm(host) for host in hosts}

    plan = fleet.run(UP, "--check", hosts=hosts)
    assert {host: fleet.winrm(host) for host in hosts} == broken
    assert steps(plan) == {
        "plain": [
            "set the password of Administrator",
            "remove 127.20.0.41/16 from net0",
            "give net0 the address 127.20.0.46/16",
            "turn AllowUnencrypted off",
            "replace the HTTPS listener, with a new certificate",
            "open port 5986 in every firewall profile",
        ],
        "client": [
            "start WinRM, then set up what it lacks",
            *(f"open port {port} in every firewall profile" for port in (5986, 5985)),
        ],
        "no-agent": ["turn CredSSP on"],
    }
    assert outcomes(plan)["plain"]["diff"]["before"]["net0 IPv4"] == "127.20.0.41/16"

    repaired = fleet.run(UP, fleet.log_in, hosts=hosts)
    assert steps(repaired) == steps(plan)
    assert answers(repaired)["plain"]["manual"] == ["BC-24-11-00-00-41 127.20.0.46/16"]
    assert "On renamed, Group Policy keeps Basic on for WinRM" in repaired.output


def test_the_role_alone_carries_on_when_an_answer_is_lost(fleet, first):
    vmid = next(each["vmid"] for each in guests(fleet.lab) if each["name"] == "cloudbase")
    fleet.certificate("cloudbase").with_suffix(".key").unlink()
    fleet.lab.cluster.inject("POST", f"/{vmid}/agent/exec$", drop="before", skip=1)
    done = fleet.run(ROLE, fleet.log_in, hosts={"cloudbase": HOSTS["cloudbase"]})
    assert steps(done) == {"cloudbase": ["replace the HTTPS listener, with a new certificate"]}
    assert answers(done)["cloudbase"]["name"] == "CLOUDBASE"


def test_failures_name_their_cause_and_fix(fleet, first):
    state = fleet.disk("client") / "HKLM/SOFTWARE/Microsoft/Windows/CurrentVersion/Setup/State/ImageState"
    state.write_text("IMAGE_STATE_SPECIALIZE_RESEAL_TO_OOBE")
    plain = {"proxmox_vmid": next(each["vmid"] for each in guests(fleet.lab) if each["name"] == "plain")}
    namesake = {"vmid": plain["proxmox_vmid"], "name": "plain", "config": {"smbios1": {"uuid": str(uuid4())}}}
    cases = {
        "namesake": ({"proxmox_vm": namesake}, "vm_uuid_mismatch", "has the UUID", "own cluster"),
        "client": ({"windows_bootstrap_timeout": 2}, "windows_setup_timeout", "RESEAL_TO_OOBE", "answer file"),
        "plain": ({"windows_bootstrap_admin_password": "grüße"}, "windows_password_refused", "complexity", "digits"),
        "no-agent": ({}, "invalid_option", "needs the connection", "ansible_connection"),
        "forced": ({"proxmox_vmid": 9000}, "invalid_option", "l26", "ostype"),
        "stopped": ({"proxmox_vmid": 9001}, "vm_not_running", "windows-2025", "Start it"),
        "typo": ({"windows_bootstrap_timout": 1}, "invalid_option", "no variable", "_timeout?"),
        "sixteen-letters1": (plain, "computer_name_invalid", "16 characters", "windows_bootstrap_name"),
    }
    done = fleet.run(ROLE, hosts={host: case[0] for host, case in cases.items()}, rc=2)
    state.write_text("IMAGE_STATE_COMPLETE")
    for host, (_variables, code, cause, fix) in cases.items():
        result = outcomes(done)[host]
        assert (result["code"], result["changed"]) == (code, False), result
        assert cause in result["cause"] and fix in result["fix"], result


def test_over_winrm_a_member_with_a_domain_login_is_left_alone(fleet, first):
    env = fleet.lab.env
    member = {
        **HOSTS["no-agent"],
        "ansible_winrm_transport": "ntlm",
        "domain_join_name": "renamed",
        "domain_join_domain": env["LAB_DOMAIN"],
        "domain_join_user": env["LAB_JOIN_USER"],
        "domain_join_password": env["LAB_JOIN_PASSWORD"],
        "domain_join_login_user": env["LAB_DOMAIN_ADMIN_USER"],
        "domain_join_login_password": env["LAB_DOMAIN_ADMIN_PASSWORD"],
    }
    fleet.run(UP, hosts={"no-agent": member})
    logons = Path(env["LAB_WINDOWS_LOGONS"])
    before = logons.read_text()
    roles = [{**ROLE[0], "roles": ["drawbridge.proxmox.provision", *ROLE[0]["roles"]]}]
    again = fleet.run(roles, fleet.log_in, hosts={"no-agent": member})
    assert steps(again) == {"no-agent": []}
    assert logons.read_text().removeprefix(before).count("\n") == 1  # the later play's
