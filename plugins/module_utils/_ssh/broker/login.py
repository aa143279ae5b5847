"""Logs in on a connection whose host key has been checked, and says what was tried when that fails."""

from __future__ import annotations

import contextlib
import functools
import itertools
import shlex
import time
from collections.abc import Callable

from ..._core.errors import Failure
from ..shared.hops import Chain, Hop, name_last
from .keys import Keyring, Offer

with contextlib.suppress(ImportError):
    from paramiko.ssh_exception import BadAuthenticationType, SSHException
    from paramiko.transport import Transport

# sshd hangs up after six tries by default, and a full agent must not use them all before the password's turn.
_KEYS_BEFORE_PASSWORD = 4
_SETTINGS = {
    "bastion": "give that hop a user, private_key_file or password in proxmox_bastion",
    "node": "set proxmox_ssh_user and proxmox_ssh_private_key_file or proxmox_ssh_password (SSH needs a Linux account "
    "on the node, which an API user or token is not)",
    "host": "set ansible_user and ansible_ssh_private_key_file or ansible_password",
}


class LoginInterruptedError(Exception):
    """The server went away or fell silent before it judged the credentials, so nothing is known about them."""


class SshLogin:
    def __init__(self, transport: Transport, chain: Chain) -> None:
        self._transport = transport
        self._chain = chain
        self._hop: Hop = chain[-1]
        self._keyring = Keyring(self._hop)
        self._tried: list[str] = []
        self._allowed: list[str] | None = None
        self._password_judged = False
        self._partly_accepted = False

    def run(self) -> None:
        offers = self._keyring.offers()
        for batch in (itertools.islice(offers, _KEYS_BEFORE_PASSWORD), offers):
            for offer in batch:
                if self._try_key(offer):
                    return
                if not self._accepts("publickey"):
                    break
            if self._try_password():
                return
        if not self._tried and self._attempt(lambda: self._transport.auth_none(self._hop.user)):
            return
        raise self._refused()

    def _accepts(self, *methods: str) -> bool:
        return self._transport.is_active() and (self._allowed is None or any(m in self._allowed for m in methods))

    def _try_key(self, offer: Offer) -> bool:
        if not self._accepts("publickey"):
            return False
        self._tried.append(f"{offer.label} ({offer.public.fingerprint})")
        send = functools.partial(self._transport.auth_publickey, self._hop.user, offer.signer)
        if self._attempt(send):
            return True
        if self._accepts("publickey"):
            return False
        # The server wants the password now: instead of a key, after this one, or before it.
        return self._try_password() or (self._accepts("publickey") and self._attempt(send))

    def _try_password(self) -> bool:
        password = self._hop.credentials.password
        if not password or self._password_judged or not self._accepts("password", "keyboard-interactive"):
            return False
        self._tried.append("the password")
        accepted = self._attempt(lambda: self._transport.auth_password(self._hop.user, password))
        self._password_judged = True
        return accepted

    def _attempt(self, send: Callable[[], list[str]]) -> bool:
        started = time.monotonic()
        try:
            remaining = send()
        except BadAuthenticationType as error:
            self._allowed = list(error.allowed_types)
        except (SSHException, EOFError, OSError):
            timed_out = time.monotonic() - started >= self._transport.auth_timeout
            if timed_out or (not self._transport.is_active() and len(self._tried) <= 1):
                raise LoginInterruptedError from None
        else:
            self._allowed, self._partly_accepted = list(remaining), True
        return bool(self._transport.is_authenticated())

    def _refused(self) -> Failure:
        hop = self._hop
        sentences = [f"The login to {name_last(self._chain)} was refused."]
        sentences.append(f"Tried: {', '.join(self._tried)}." if self._tried else "There was no key or password to try.")
        if self._keyring.problems:
            sentences.append(f"Not tried: {'; '.join(self._keyring.problems)}.")
        if self._allowed:
            verb = "also requires" if self._partly_accepted else "accepts only"
            sentences.append(f"The server {verb}: {', '.join(self._allowed)}.")
        if not self._transport.is_active():
            sentences.append("The server hung up after too many tries, so later keys had no turn.")
        return Failure(
            "ssh_auth_failed",
            " ".join(sentences),
            fix=f"Add your public key to the authorized_keys of {hop.user} there, or {_SETTINGS[hop.role]}. An "
            f"encrypted key needs ssh-add or proxmox_ssh_passphrase. To compare, run: {ssh_command(self._chain)}",
        )


def ssh_command(chain: Chain) -> str:
    """Return the OpenSSH command that takes the same route."""
    *bastions, hop = chain
    jump = ["-J", ",".join(bastion.address for bastion in bastions)] if bastions else []
    return shlex.join(["ssh", "-v", *jump, "-p", str(hop.port), f"{hop.user}@{hop.host}", "true"])
