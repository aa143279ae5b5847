"""Whether a machine answers at an address, which is all that shows of a VM that the token may not see."""

from __future__ import annotations

import re
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote, urlsplit

from ..._core.errors import Failure
from ..._ssh.gateway import Gateway, Remote
from ..._ssh.shared.carriers import connect_socks
from ..._ssh.shared.route import SocksProxy, endpoint
from .model import Vm

# WinRM and Remote Desktop. SSH is tried on the port that the SSH config gives.
_WINDOWS_PORTS = (5985, 5986, 3389)
_SECONDS = 3
# No server has this key, so a probe ends at the handshake and never logs in.
_NO_KEY = "SHA256:" + "A" * 43
_SHOWN_KEY = re.compile(rf"(SHA256:[A-Za-z0-9+/]{{43}}).*{_NO_KEY}")
# Nothing answers at a free address, and a new VM should not wait long to learn that.
_BRIEFLY = ("-o", "ConnectTimeout=3")


def refuse_twin(gateway: Gateway, identity: str, vm: Vm, addresses: Sequence[str]) -> None:
    for address in addresses:
        if answers(gateway, address, windows=vm.windows):
            raise Failure(
                "vm_not_visible",
                f"{vm.name} is not visible to {identity}, which cannot see every VM, but a machine answers at its "
                f"address {address}. A new VM would be its twin.",
                fix=f"If {vm.name} has left the token's pool, put it back, or grant VM.Audit on /vms. Otherwise give "
                "it a free address. If the two are on separate networks, set check_address: false.",
            )


def answers(gateway: Gateway, address: str, *, windows: bool) -> bool:
    ports = _WINDOWS_PORTS if windows else ()
    proxy = gateway.proxy_url(address) if ports else None
    with ThreadPoolExecutor(len(_WINDOWS_PORTS)) as threads:
        knocks = [threads.submit(_accepts, proxy, address, port) for port in ports]
        return key_at(gateway, address) is not None or any(knock.result() for knock in knocks)


def probe(gateway: Gateway, address: str, *ssh_args: str) -> Remote:
    return gateway.host(endpoint(address, host_keys=(_NO_KEY,), ssh_args=ssh_args))


def key_at(gateway: Gateway, address: str) -> str | None:
    """The fingerprint that SSH shows there right now."""
    try:
        remote = probe(gateway, address, *_BRIEFLY)
        remote.reset()  # The broker remembers the last answer.
        remote.connect()
    except Failure as failure:
        match = _SHOWN_KEY.search(failure.cause)
        return match[1] if match else None
    return None


def _accepts(proxy_url: str | None, address: str, port: int) -> bool:
    """A refusal proves nothing: a firewall on the way sends those too."""
    try:
        if proxy_url:
            url = urlsplit(proxy_url)
            login = (unquote(url.username or ""), unquote(url.password or ""))
            connect_socks(SocksProxy(str(url.hostname), int(url.port or 0), *login), address, port, _SECONDS).close()
        else:
            socket.create_connection((address, port), _SECONDS).close()
    except OSError:
        return False
    return True
