"""What the Windows stages of `up` would refuse, and what they need on the controller."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.findings import Findings
from .._controller.host_variables import HostVariables
from .._windows.bootstrap import wanted as bootstrap
from .._windows.domain import wanted as domain
from .._windows.winrm.requirements import check_transports
from .hosts import Host
from .merged import MergedVariables

_DOMAINS = ("domain_join_domain", "domain_controller_domain")
# What the earlier stages of up set, as Ansible quotes it when it is missing.
_SET_LATER = re.compile(
    r"'(provision_machine|(windows_bootstrap|domain_controller|domain_join)_result|ansible_(host|user|password|port|connection))'"
)


def in_a_domain(host: Host) -> bool:
    return any(name in host.templar.available_variables for name in _DOMAINS)


def check_windows(hosts: Sequence[Host], has_plugin: Callable[[str], bool], findings: Findings) -> None:
    members = {}
    for host in hosts:
        if host.bootstraps:
            with _checking("windows", host, findings):
                bootstrap.parse_wanted(MergedVariables(HostVariables(host.templar)))
        if in_a_domain(host):
            with _checking("windows", host, findings):
                members[host.name] = HostVariables(host.templar)
                for failure in domain.problems(host.name, members[host.name], os.environ):
                    raise failure
        if host.bootstraps or in_a_domain(host):
            with _checking("libraries", host, findings):
                _check_winrm(host)
    for name, failure in domain.fleet_problems(members, os.environ):
        findings.add("windows", failure, name)
    if members and not has_plugin("microsoft.ad.membership"):
        cause = "The domain roles need the collection microsoft.ad, which is not installed."
        fix = "Run: ansible-galaxy collection install microsoft.ad"
        findings.add("libraries", Failure("missing_collection", cause, fix=fix), *members)


def _check_winrm(host: Host) -> None:
    given = host.values(("ansible_connection", "ansible_winrm_transport"))
    if str(given.get("ansible_connection", "winrm")).endswith("winrm"):
        transports = given.get("ansible_winrm_transport") or "ntlm"
        check_transports(map(str.strip, transports.split(",")) if isinstance(transports, str) else transports)


@contextmanager
def _checking(check: str, host: Host, findings: Findings) -> Iterator[None]:
    findings.ran.add(check)
    try:
        yield
    except Failure as failure:
        if _SET_LATER.search(failure.cause):
            findings.skipped.add(check)
        else:
            findings.add(check, failure, host.name)
