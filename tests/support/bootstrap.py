"""Runs of windows_bootstrap in which no password may show, and a look at the guests from outside."""

import base64
import json
from pathlib import Path
from urllib.parse import quote_plus

from support.ansible import playbook
from support.modules import guests

PASSWORD, INITIAL = '@it\'s "$x" `Grüße\u20191', "Template-passw0rd"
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


class Fleet:
    def __init__(self, lab, directory):
        self.lab = lab
        self.log_in = directory / "log-in.yml"
        tasks = [{"name": "log in", "ansible.builtin.raw": WHERE_AM_I, "changed_when": False}]
        self.log_in.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))

    def run(self, plays, *args, hosts, rc=0):
        shared = {"secret": "{{ lookup('env', 'SECRET') }}", "windows_bootstrap_admin_password": "{{ secret }}"}
        declared = {"all": {"vars": {"provision_owner": "lab", **shared}, "hosts": hosts}}
        done = playbook({**self.lab.env, "SECRET": PASSWORD}, plays, *args, "-vvvv", "--diff", inventory=declared)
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
