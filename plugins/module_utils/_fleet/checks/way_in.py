"""The checks that come before any VM's: the route, the login, the version and the quorum."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor

from ..._core.errors import Failure
from ..._pve.cluster import Cluster
from ..findings import FOR_EACH_VM, Findings
from .rights import Rights, no_rights

_WAY_IN = ("libraries", "route", "certificate", "token", "version", "quorum")
_STOPS_AT = {
    "missing_library": "libraries",
    "api_certificate_untrusted": "certificate",
    "api_auth_failed": "token",
    "no_privileges": "token",
}
_OLDEST = (8, 4)


def enter(cluster: Cluster, vms: int, findings: Findings) -> Rights:
    api = cluster.api
    with api.connecting(vms):
        # Alone, so that a wrong password is sent once.
        release = str(api.get("version")["version"])
    major, minor, *_rest = map(int, re.findall(r"\d+", release))
    findings.ran.update(_WAY_IN[:-1])
    if (major, minor) < _OLDEST:
        cause = f"The cluster runs Proxmox VE {release}, and 8.4 is the oldest that is supported."
        failure = Failure("version_unsupported", cause, fix="Upgrade the cluster.")
        # Clones work on any 8. Cloud images do not.
        findings.add("version", failure, fatal=major < _OLDEST[0])
    with ThreadPoolExecutor() as threads:
        # The answers are remembered, and so are the failures, for whoever needs them.
        for ask in (cluster.guests, lambda: cluster.nodes, lambda: cluster.storages, lambda: api.get("cluster/status")):
            threads.submit(ask)
        rights = Rights(api.get("access/permissions"), major, api.login.identity)
    if not rights.tree:
        raise no_rights(rights.identity)
    _check_quorum(cluster, rights, findings)
    return rights


def stop(failure: Failure, findings: Findings) -> None:
    """Note a failure that ends all checks."""
    at = _WAY_IN.index(_STOPS_AT.get(failure.code, "route"))
    findings.ran.update(_WAY_IN[:at])
    findings.skipped.update({*_WAY_IN[at + 1 :], *FOR_EACH_VM, "windows"} - findings.ran)
    findings.add(_WAY_IN[at], failure)


def _check_quorum(cluster: Cluster, rights: Rights, findings: Findings) -> None:
    if "Sys.Audit" not in rights.held("/"):
        findings.skipped.add("quorum")
        return
    findings.ran.add("quorum")
    if any(not int(entry.get("quorate", 1)) for entry in cluster.api.get("cluster/status")):
        cause = "The cluster has no quorum, so it refuses every change."
        findings.add("quorum", Failure("no_quorum", cause, fix="Bring its nodes back. pvecm status shows the votes."))
