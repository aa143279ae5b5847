"""Opens one hop: reach it, agree on keys, check its host key, log in."""

from __future__ import annotations

import contextlib
import math
import threading
import time

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..shared.carriers import Carrier, CommandCarrier, connect_socks, connect_tcp
from ..shared.hops import Chain, name_last
from .host_keys import HostKeyCheck, key_type
from .known_hosts import PublicKey
from .link import ChannelRefusedError, Link
from .login import LoginInterruptedError, SshLogin, ssh_command
from .transport import Transport

with contextlib.suppress(ImportError):
    from paramiko.ssh_exception import IncompatiblePeer

# What sshd says in place of its banner while MaxStartups others are logging in. From 9.8 it says the second, and also
# to an address under PerSourcePenalties, which last 15 s or more.
_TURNED_AWAY = (b"Exceeded MaxStartups", b"Not allowed at this time")
# A reset can swallow those words, but a port forward with nothing behind it is as silent.
_TRIES_WHEN_DROPPED = 3


class _DroppedError(Exception):
    pass


def dial(chain: Chain, bastion: Link | None) -> Link:
    carrier, transport = _verified(chain, bastion)
    link = Link(chain, transport, carrier, bastion)
    try:
        SshLogin(transport, chain).run()
    except LoginInterruptedError:
        raise _unreachable(chain, "login", "the server hung up or fell silent") from None
    finally:
        if not transport.is_authenticated():
            link.close()
    carrier.rest()
    return link


def _verified(chain: Chain, bastion: Link | None) -> tuple[Carrier, Transport]:
    check = HostKeyCheck(chain)
    shown: set[str] = set()
    mismatch: Failure | None = None
    while True:
        try:
            carrier, transport = _negotiated(chain, bastion, check, shown)
        except Failure as failure:
            raise mismatch or failure from None
        key = transport.get_remote_server_key()
        try:
            check.verify(PublicKey(key.asbytes()), key.public_blob and PublicKey(key.public_blob.key_blob))
        except Failure as failure:
            transport.close()
            if not check.pins_hide_key_type or key.get_name() in shown:
                raise
            mismatch = mismatch or failure
            shown.add(key.get_name())
        else:
            return carrier, transport


def _negotiated(chain: Chain, bastion: Link | None, check: HostKeyCheck, shown: set[str]) -> tuple[Carrier, Transport]:
    hop, started, notice = chain[-1], time.monotonic(), ""
    for attempt in attempts(math.inf, first_pause=0.25):
        carrier = _reach(chain, bastion)
        transport = Transport(carrier, hop.timeout)
        unseen = [name for name in transport.host_key_algorithms if key_type(name) not in shown]
        transport.host_key_algorithms = check.algorithms(unseen)
        try:
            _handshake(chain, carrier, transport)
        except _DroppedError:
            notice = carrier.first_words.decode(errors="replace").strip() or notice
        else:
            return carrier, transport
        if notice and time.monotonic() - started >= hop.patience:
            raise _turned_away(chain, notice)
        if not notice and (attempt + 1 == _TRIES_WHEN_DROPPED or hop.proxy_command):
            break
    raise _unreachable(chain, "banner", f"the connection was closed{carrier.last_words()}")


def _reach(chain: Chain, bastion: Link | None) -> Carrier:
    hop = chain[-1]
    try:
        if bastion:
            return Carrier(bastion.forward(hop.host, hop.port, hop.timeout))
        if hop.proxy_command:
            return CommandCarrier(hop.proxy_command)
        if hop.socks_proxy:
            return Carrier(connect_socks(hop.socks_proxy, hop.host, hop.port, hop.timeout))
        return connect_tcp(hop.host, hop.port, hop.timeout)
    except ChannelRefusedError as error:
        raise _unreachable(chain, "forward", error.reason) from None
    except TimeoutError:
        raise _unreachable(chain, "TCP", f"no answer in {hop.timeout} s") from None
    except (OSError, UnicodeError) as error:
        raise _unreachable(chain, "TCP", getattr(error, "strerror", None) or str(error)) from None


def _handshake(chain: Chain, carrier: Carrier, transport: Transport) -> None:
    timeout, started, done = chain[-1].timeout, time.monotonic(), threading.Event()
    transport.start_client(done)
    if done.wait(timeout) and transport.is_active():
        return
    error = transport.saved_exception
    transport.close()
    carrier.close()
    stage = "key exchange" if transport.remote_version else "banner"
    if isinstance(error, IncompatiblePeer):
        raise Failure(
            "ssh_incompatible",
            f"There is no algorithm in common with {name_last(chain)}: {error}.",
            fix="Let that server offer an Ed25519, ECDSA or RSA-SHA2 host key, curve25519, and AES-GCM or AES-CTR.",
        )
    if time.monotonic() - started >= timeout:
        raise _unreachable(chain, stage, f"no answer in {timeout} s{carrier.last_words()}")
    if transport.remote_version:
        raise _unreachable(chain, stage, str(error or "") or "the connection was closed")
    if carrier.first_words and not carrier.first_words.startswith(_TURNED_AWAY):
        raise _unreachable(chain, stage, f"what answered did not greet as an SSH server{carrier.last_words()}")
    raise _DroppedError


def _turned_away(chain: Chain, notice: str) -> Failure:
    failure = _unreachable(chain, "banner", f"for {chain[-1].patience} s, sshd turned every connection away ({notice})")
    return Failure(
        failure.code,
        failure.cause,
        fix="Its log says whether too many logins were under way (MaxStartups) or failed logins from this address are "
        "being punished (PerSourcePenalties). Run again later, or raise MaxStartups or add the address to "
        "PerSourcePenaltyExemptList in its sshd_config.",
    )


def _unreachable(chain: Chain, stage: str, reason: str) -> Failure:
    cause = f"Cannot reach {name_last(chain)}, at the stage {stage}: {reason.rstrip('.')}."
    compare = f"To compare, run: {ssh_command(chain)}"
    if chain[-1].socks_proxy:
        compare = "Check proxmox_socks_proxy too."
    if chain[-1].role == "bastion":
        return Failure(
            "bastion_unreachable",
            cause,
            fix=f"Check the address and port in proxmox_bastion or ProxyJump, and any VPN or firewall. {compare}",
        )
    is_node = chain[-1].role == "node"
    settings = "proxmox_node_addresses and proxmox_ssh_port" if is_node else "ansible_host and ansible_port"
    hint = "" if chain[:-1] else " If it is behind a bastion, set proxmox_bastion."
    return Failure("ssh_unreachable", cause, fix=f"Check {settings}, and that sshd runs there.{hint} {compare}")
