"""Reaching a node over SSH when only its name is known."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._core.errors import Failure
from ..._ssh.gateway import Gateway, Remote
from ..api import Api, path
from ..cluster import same_name
from ..refusals import Refused

# A node has several addresses. These failures speak of one address, not of the node.
_TRY_NEXT = ("ssh_unreachable", "host_key_unknown", "ssh_auth_failed", "wrong_node")
_SET_ADDRESS = "Give the right address in node_addresses, as in {{{node}: <address>}}."
_WITHOUT_SSH = "A VM's user-data needs no SSH with 'cloud_init.delivery: iso'."


@dataclass(frozen=True)
class Candidate:
    address: str
    source: str
    # A load balancer or a search domain can send this address to another machine.
    may_mislead: bool = False


class NodeDialer:
    def __init__(self, api: Api, gateway: Gateway, overrides: Mapping[str, str]) -> None:
        self._api = api
        self._gateway = gateway
        self._overrides = overrides
        self._reached: dict[str, Remote] = {}
        self._dialling: dict[str, threading.Lock] = {}

    def reach(self, node: str) -> Remote:
        # Threads that want one node share the search for its address.
        with self._dialling.setdefault(node, threading.Lock()):
            if node not in self._reached:
                self._reached[node] = self._dial(node)
        return self._reached[node]

    def _dial(self, node: str) -> Remote:
        failures: list[tuple[Candidate, Failure]] = []
        tried: set[str] = set()
        refused: list[list[str]] = []
        for candidate in self._candidates(node):
            remote = self._gateway.node(candidate.address)
            # A login that the node has refused is not tried again at its other addresses.
            if (route := remote.describe()) in tried or (refused and remote.resolve()[1] in refused):
                continue
            tried.add(route)
            try:
                _confirm(remote, node, candidate)
            except Failure as failure:
                if failure.code not in _TRY_NEXT:
                    raise
                failures.append((candidate, failure))
                if failure.code == "ssh_auth_failed" and not candidate.may_mislead:
                    refused.append(remote.resolve()[1])
            else:
                return remote
        raise _none_worked(node, failures)

    def _candidates(self, node: str) -> Iterator[Candidate]:
        if node in self._overrides:
            yield Candidate(str(self._overrides[node]), "node_addresses")
            return
        host_name = self._gateway.node(node).resolve()[0]
        for candidate in self._addresses(node):
            # A Host block with the node's name may be meant for another cluster, unless its HostName says otherwise.
            if candidate.address == host_name != node:
                yield replace(candidate, address=node, source=f"{host_name} in the SSH config, {candidate.source}")
            else:
                yield candidate

    def _addresses(self, node: str) -> Iterator[Candidate]:
        member, listed = self._members.get(node, {}), [each.host for each in self._api.login.hosts]
        for host in listed:
            if host == member.get("api_host") or (len(listed) > 1 and same_name(host.partition(".")[0], node)):
                yield Candidate(host, "api_host", may_mislead=host != member.get("ip"))
        if member.get("ip"):
            yield Candidate(member["ip"], "the cluster's address for it")
        for interface in sorted(self._api.get(path("nodes", node, "network")), key=lambda entry: entry["iface"]):
            for address in filter(None, (interface.get("address"), interface.get("address6"))):
                yield Candidate(address, f"its interface {interface['iface']}")
        yield Candidate(node, "its name", may_mislead=True)
        if not member or len(listed) > 1:
            yield from (Candidate(host, "api_host", may_mislead=True) for host in listed)

    @cached_property
    def _members(self) -> dict[str, Any]:
        return dict(self._api.sharing.answer("members", self._read_members))

    def _read_members(self) -> dict[str, Any]:
        try:
            nodes = [entry for entry in self._api.get("cluster/status") if entry["type"] == "node"]
        except Refused as refused:
            if refused.code != "permission_denied":
                raise
            return {}  # It needs Sys.Audit, and the other candidates do not.
        answering = {"api_host": self._api.host.host}
        return {node["name"]: node | (answering if int(node.get("local", 0)) else {}) for node in nodes}


def _confirm(remote: Remote, node: str, candidate: Candidate) -> None:
    name = remote.host_name(node)
    if name != node.lower() and (name or candidate.may_mislead):
        said = f"calls itself {name}" if name else "lets this account neither read /etc/hostname nor run uname"
        raise Failure("wrong_node", f"The machine there {said}.", fix=_SET_ADDRESS.format(node=node))


def _none_worked(node: str, failures: list[tuple[Candidate, Failure]]) -> Failure:
    tried = " ".join(f"{candidate.address} ({candidate.source}): {failure.cause}" for candidate, failure in failures)
    cause = f"Snippets are read and written over SSH, and no address of node {node} could be used. {tried}"
    # An address that answered says more than those that did not.
    for code in ("ssh_auth_failed", "host_key_unknown"):
        for _candidate, failure in sorted(failures, key=lambda pair: pair[0].may_mislead):
            if failure.code == code:
                return Failure(failure.code, cause, fix=f"{_WITHOUT_SSH} Otherwise: {failure.fix}")
    if all(failure.code == "wrong_node" for _candidate, failure in failures):
        return Failure("wrong_node", cause, fix=failures[0][1].fix)
    fix = f"{_SET_ADDRESS.format(node=node)} If it is behind a jump host, set bastion. {_WITHOUT_SSH}"
    return Failure("node_ssh_unreachable", cause, fix=fix)
