"""Finds a domain's KDC, and leads the Kerberos library there through the bastions. The library knows no proxy."""

from __future__ import annotations

import hashlib
import json
import os
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from .....module_utils._core.errors import Failure
from .....module_utils._ssh.gateway import Gateway
from ...._controller.broker import run_directory
from .. import ldap_ping
from ..web import innermost_reason
from .naming import Principal, configuration, realm_of

PORT = 88
_LONGEST_MESSAGE = 2**20


class NoKdc(Failure):
    """It may be starting, and has not seen the password."""


@dataclass(frozen=True)
class Kdc:
    server: str
    domain: str


def find_kdc(gateway: Gateway, servers: Sequence[str], domain: str | None, guess: str | None = None) -> Kdc:
    """The first server that takes a connection. Unless `domain` is known, it is asked which one it serves.

    The run remembers it, so that only one task waits for a server that is down.
    """
    question = hashlib.sha256(repr([gateway.site, servers, domain, guess]).encode()).hexdigest()[:32]
    memory = run_directory() / f"drawbridge-kdc-1-{question}"
    with suppress(OSError, ValueError):
        known = Kdc(*json.loads(memory.read_text(encoding="utf-8")))
        _connect(gateway, known.server).close()
        return known
    server = _first_open(gateway, servers)
    found = Kdc(server, domain or _domain_served(gateway, server, guess))
    memory.write_text(json.dumps([found.server, found.domain]), encoding="utf-8")
    return found


@contextmanager
def led_to(kdc: Kdc, gateway: Gateway, user: Principal | None, hosts: Sequence[str]) -> Iterator[None]:
    """Meanwhile the library takes `hosts` for members of the KDC's domain. The controller's krb5.conf fills gaps.

    A login has to end within the block, since the library reads its configuration again for the service's answer.
    """
    servers = {realm_of(kdc.domain): kdc.server}
    referred = user.suffix if user and user.suffix not in servers else None
    if realm := user and (user.suffix or user.realm):
        # Without a dot it is a NetBIOS name. Another domain's own name leads to its controllers.
        servers.setdefault(realm, realm.lower() if "." in realm else kdc.server)
    before = os.environ.get("KRB5_CONFIG")
    with ExitStack() as stack:
        ports = {realm: stack.enter_context(_relay(gateway, server)) for realm, server in servers.items()}
        file = stack.enter_context(tempfile.NamedTemporaryFile(dir=run_directory(), prefix="drawbridge-krb5-"))
        file.write(configuration(kdc.domain, ports, hosts, referred).encode())
        file.flush()
        os.environ["KRB5_CONFIG"] = os.pathsep.join([file.name, *own_configuration()])
        try:
            yield
        finally:
            del os.environ["KRB5_CONFIG"]
            os.environ.update({} if before is None else {"KRB5_CONFIG": before})


def own_configuration() -> list[str]:
    """The controller's own files, if it has any."""
    return list(filter(os.path.isfile, os.environ.get("KRB5_CONFIG", "/etc/krb5.conf").split(os.pathsep)))


def _first_open(gateway: Gateway, servers: Sequence[str]) -> str:
    reasons = []
    for server in servers:
        try:
            _connect(gateway, server).close()
            return server
        except OSError as error:
            on_the_way = gateway.explain(server, PORT)
            reasons.append(on_the_way.cause if on_the_way else f"{server}: {innermost_reason(error)}.")
    what = f"No KDC answers on port {PORT}." if servers else "Nothing says where the domain's KDC is."
    raise NoKdc(
        "winrm_kerberos_failed",
        " ".join([what, *reasons, "No password was sent."]),
        fix=f"Set proxmox_winrm_domain_controller to a domain controller whose TCP port {PORT} the last bastion may "
        "reach. If it is starting, set proxmox_winrm_wait.",
    )


def _domain_served(gateway: Gateway, server: str, guess: str | None) -> str:
    with suppress(OSError), ldap_ping.connect((server, ldap_ping.PORT), gateway.proxy_url(server)) as stream:
        if answer := ldap_ping.ping(stream, None):
            return answer.domain
    if guess:
        return guess
    raise NoKdc(
        "winrm_kerberos_failed",
        f"The host's domain is not known, and {server} does not name one on port {ldap_ping.PORT}. "
        "No password was sent.",
        fix="Write the user as user@domain, or set ansible_winrm_kerberos_hostname_override to the full DNS name.",
    )


def _connect(gateway: Gateway, server: str) -> socket.socket:
    return ldap_ping.connect((server, PORT), gateway.proxy_url(server))


@contextmanager
def _relay(gateway: Gateway, server: str) -> Iterator[int]:
    """A port on the loopback address, for as long as one login takes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=_pass_on, args=(listener, gateway, server), daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _pass_on(listener: socket.socket, gateway: Gateway, server: str) -> None:
    """Each connection has one request and its answer. The library takes a closed one for a KDC that is down."""
    with suppress(OSError):
        while True:
            client = listener.accept()[0]
            with client, suppress(OSError, Failure), _connect(gateway, server) as upstream:
                client.settimeout(upstream.gettimeout())
                upstream.sendall(_message(client))
                client.sendall(_message(upstream))


def _message(stream: socket.socket) -> bytes:
    """With the length that leads it (RFC 4120, 7.2.2)."""
    with stream.makefile("rb") as reader:
        length = reader.read(4)
        return length + reader.read(min(int.from_bytes(length, "big"), _LONGEST_MESSAGE))
