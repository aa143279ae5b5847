"""Inventories of Windows VMs for the domain roles, and runs of `up` in which no password may show."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryptography import x509

from lab import Lab
from lab.windows import computer_accounts
from lab.windows.readback import ldap_tool
from support.ansible import Plays, Run, playbook
from support.modules import guests
from support.winrm import PASSWORD, WRONG, eventually

# Proxmox leaves the password unquoted in YAML, where a leading @ would cost the guest its name.
LOCAL_PASSWORD = PASSWORD[1:]
WHOAMI = {"name": "Who", "ansible.builtin.raw": 'Write-Output "$env:USERDOMAIN\\$env:USERNAME"'}

Hosts = Mapping[str, Mapping[str, Any]]


def address(number: int) -> str:
    return f"127.20.0.{100 + number}"


def inventory(lab: Lab, hosts: Hosts, **shared: Any) -> dict[str, Any]:
    """Each host needs a `number`. WinRM works on the template, which saves windows_bootstrap's time."""
    variables = {
        "provision_owner": "lab",
        "provision_vm": {
            "name": "vm{{ number }}",
            "clone": "{{ template | default('windows-2025-ready') }}",
            "nics": [{"slot": "net0", "ip": "{{ ansible_host }}/16"}],
            "cloud_init": {"password": "{{ local_password }}", "dns_servers": ["{{ dns }}"]},
        },
        "windows_bootstrap_method": "none",
        "dns": lab.env["LAB_DC_ADDRESS"],
        "ansible_host": "127.20.0.{{ 100 + number }}",
        "ansible_connection": "drawbridge.proxmox.winrm",
        "ansible_port": 5985,
        "ansible_user": "Administrator",
        "ansible_password": "{{ local_password }}",
        "local_password": LOCAL_PASSWORD,
        "proxmox_winrm_retry_pause": 1,
        "domain_join_domain": lab.env["LAB_DOMAIN"],
    }
    return {"all": {"vars": variables | shared, "hosts": hosts}}


def run(lab: Lab, plays: str | Plays, hosts: Mapping[str, Any], *args: str, **env: str) -> Run:
    """The join account comes from the environment, as under AWX."""
    account = {"PROXMOX_DOMAIN_USER": lab.env["LAB_JOIN_USER"], "PROXMOX_DOMAIN_PASSWORD": lab.env["LAB_JOIN_PASSWORD"]}
    done = playbook(lab.env | account | env, plays, "-vvvv", *args, inventory=hosts)
    secrets = ["$p`", WRONG, *(value for name, value in lab.env.items() if name.endswith("_PASSWORD"))]
    assert not [secret for secret in secrets if secret in done.output]
    return done


def role(name: str, *then: Mapping[str, Any]) -> Plays:
    return [{"hosts": "all", "gather_facts": False, "roles": [f"drawbridge.proxmox.{name}"], "tasks": then}]


def outcomes(done: Run, host: str) -> list[dict[str, Any]]:
    return [entry.result for entry in done.results if entry.host == host]


def steps(done: Run, host: str) -> list[str]:
    summaries = [result["summary"] for result in outcomes(done, host) if "summary" in result]
    assert summaries and not done.stats[host]["failures"] + done.stats[host]["unreachable"], _report(done, host)
    return list(summaries[-1]["steps"])


def who(done: Run, host: str) -> str:
    names = [entry.result for entry in done.results if (entry.host, entry.task) == (host, "Who")]
    assert names, _report(done, host)
    return str(names[-1].get("stdout", names[-1])).strip()


def assert_failure(done: Run, host: str, code: str, cause: str, fix: str) -> None:
    failure = next((result for result in outcomes(done, host) if "code" in result), {})
    assert failure.get("code") == code, _report(done, host)
    assert cause in failure["cause"]
    assert fix in failure["fix"]


def accounts(lab: Lab) -> dict[str, dict[str, str]]:
    return {entry["cn"].lower(): entry for entry in computer_accounts(lab)}


def vms(lab: Lab) -> dict[str, dict[str, Any]]:
    return {vm["name"]: vm for vm in guests(lab)}


def modify(lab: Lab, record: str) -> None:
    (lab.dir / "change.ldif").write_text(record)
    ldap_tool(lab, "ldbmodify", str(lab.dir / "change.ldif"))


def disk(lab: Lab, number: int) -> Path:
    """That of the guest whose listener's certificate names its first host name."""

    def named(path: Path) -> bool:
        return x509.load_pem_x509_certificate(path.read_bytes()).subject.rfc4514_string().lower() == f"cn=vm{number}"

    certificates = Path(lab.env["LAB_WINDOWS_DISKS"]).glob
    return Path(eventually(lambda: next(filter(named, certificates("*/winrm.crt")), None))).parent


def _report(done: Run, host: str) -> str:
    return (
        json.dumps([result for result in outcomes(done, host) if "state" not in result][-2:])
        if done.results
        else done.output
    )
