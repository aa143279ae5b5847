"""Windows guests whose WinRM service a test sets up out of band, and playbook runs in which every case is a host."""

import base64
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509

from lab import Lab
from lab.windows.domains import BASE
from lab.windows.readback import ldap_tool
from lab.windows.winrm import READY
from support.ansible import Run, playbook

PASSWORD = "@Lo'c\"al $p`ä55"
WRONG = "Not-the-passw0rd"
WHOAMI = {"ansible.builtin.raw": 'Write-Output "$env:USERDOMAIN\\$env:USERNAME"'}
# For CredSSP and Basic over HTTP.
VOUCHED = {"ansible_winrm_allow_unverified": True}

Cases = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Guest:
    name: str
    address: str
    directory: Path

    @property
    def http(self) -> dict[str, Any]:
        return {"ansible_host": self.address}

    @property
    def https(self) -> dict[str, Any]:
        return {**self.http, "ansible_port": 5986, "proxmox_winrm_certificate": self.certificate.read_text()}

    @property
    def certificate(self) -> Path:
        return self.directory / "winrm.crt"

    def write(self, name: str, **values: Any) -> None:
        draft = self.directory / f"{name}.new"
        draft.write_text(json.dumps(values))
        draft.rename(self.directory / f"{name}.json")

    def set_winrm(self, **changes: Any) -> None:
        self.write("winrm", **{**READY, **changes})


def eventually(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def start_guests(lab: Lab, *names: str) -> dict[str, Guest]:
    template, call = lab.cluster.add_template("windows-2025-ready"), lab.cluster.call
    addresses = {name: f"127.20.0.{200 + index}" for index, name in enumerate(names)}
    for vmid, (name, address) in enumerate(addresses.items(), 8200):
        call("POST", f"nodes/pve1/qemu/{template}/clone", newid=vmid, name=name)
        network = {"ipconfig0": f"ip={address}/16", "nameserver": lab.env["LAB_DC_ADDRESS"]}
        # Proxmox leaves the password unquoted in YAML, where a leading @ would cost the guest its name.
        call("PUT", f"nodes/pve1/qemu/{vmid}/config", cipassword=PASSWORD[1:], **network)
        call("POST", f"nodes/pve1/qemu/{vmid}/status/start")
    disks = Path(lab.env["LAB_WINDOWS_DISKS"])
    eventually(lambda: sum(path.stat().st_size > 0 for path in disks.glob("*/winrm.crt")) == len(names))
    subjects = {path: x509.load_pem_x509_certificate(path.read_bytes()).subject for path in disks.glob("*/winrm.crt")}
    folders = {subject.rfc4514_string().removeprefix("CN=").lower(): path.parent for path, subject in subjects.items()}
    return {name: Guest(name, address, folders[name]) for name, address in addresses.items()}


def run(lab: Lab, cases: Cases, *steps: Mapping[str, Any], env: Mapping[str, str] | None = None) -> Run:
    """At -vvvv, where no password may show."""
    shared = {
        "ansible_connection": "drawbridge.proxmox.winrm",
        "ansible_port": 5985,
        "ansible_user": "Administrator",
        "ansible_password": PASSWORD[1:],
    }
    plays = [{"hosts": "all", "gather_facts": False, "tasks": steps}]
    done = playbook({**lab.env, **(env or {})}, plays, "-vvvv", inventory={"all": {"vars": shared, "hosts": cases}})
    assert not [secret for secret in ("$p`", WRONG) if secret in done.output]
    assert done.results, done.output
    return done


def result(done: Run, host: str) -> dict[str, Any]:
    return [entry.result for entry in done.results if entry.host == host][-1]


def login(user: str, password: str = PASSWORD, transport: str = "ntlm") -> dict[str, str]:
    return {"ansible_user": user, "ansible_password": password, "ansible_winrm_transport": transport}


def logons(lab: Lab, user: str, outcome: str = "") -> int:
    """How often a host has been offered a password for this user, in any spelling."""
    lines = [line.split("\t") for line in Path(lab.env["LAB_WINDOWS_LOGONS"]).read_text().splitlines()]
    return sum(name.rpartition("\\")[2].partition("@")[0] == user and outcome in seen for _host, name, seen in lines)


def add_domain_users(lab: Lab, users: Mapping[str, str], groups: Mapping[str, list[str]]) -> None:
    """Each user has PASSWORD and the given lines of LDIF."""
    secret = base64.b64encode(f'"{PASSWORD}"'.encode("utf-16-le")).decode()
    records = [
        f"dn: CN={user},CN=Users,{BASE}\nchangetype: add\nobjectClass: user\nsAMAccountName: {user}\n"
        f"userPrincipalName: {user}@{lab.env['LAB_DOMAIN']}\nunicodePwd:: {secret}\n"
        + ("" if "userAccountControl" in lines else "userAccountControl: 512\n")
        + lines
        for user, lines in users.items()
    ]
    records += [
        f"dn: CN={group},CN=Users,{BASE}\nchangetype: modify\nadd: member\nmember: CN={user},CN=Users,{BASE}\n"
        for group, members in groups.items()
        for user in members
    ]
    (lab.dir / "users.ldif").write_text("\n".join(records))
    ldap_tool(lab, "ldbmodify", str(lab.dir / "users.ldif"))


def join(lab: Lab, *guests: Guest) -> None:
    """With Windows' own commands, which cost a tenth of the role."""
    env = lab.env
    secret = f"(ConvertTo-SecureString '{env['LAB_JOIN_PASSWORD']}' -AsPlainText -Force)"
    credential = f"([pscredential]::new('{env['LAB_JOIN_USER']}', {secret}))"
    command = f"Add-Computer {env['LAB_DOMAIN']} -Credential {credential} -ErrorAction Stop; shutdown.exe /r /t 2"
    back = {
        "drawbridge.proxmox.winrm_check": {"host": "{{ ansible_host }}", "scheme": "http", "wait": 120},
        "register": "seen",
        "until": "seen.identity.dns_domain | default(none) is not none",
        "delay": 2,
        "retries": 60,
    }
    done = run(lab, {guest.name: guest.http for guest in guests}, {"ansible.builtin.raw": command}, back)
    assert done.rc == 0, done.output
