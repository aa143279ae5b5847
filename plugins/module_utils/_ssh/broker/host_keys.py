"""Decides whether the key that a hop presents is its own."""

from __future__ import annotations

import contextlib
import re
import shlex
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from ..._core.errors import Failure, invalid_option
from ..shared.hops import Chain, name_last
from .known_hosts import KnownHost, PublicKey, entries_for, parse_public_key, record

with contextlib.suppress(ImportError):
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization

_CERTIFICATE = "-cert-v01@openssh.com"
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")


class HostKeyCheck:
    """What is known about the last hop of a chain, read just before dialling it."""

    def __init__(self, chain: Chain) -> None:
        hop = self._hop = chain[-1]
        self._who = name_last(chain)
        self._name = hop.known_as
        self._files = () if hop.trust.pins else hop.trust.files
        self._entries = entries_for(self._name, self._files)
        self._pinned_keys = [key for pin in hop.trust.pins if (key := parse_public_key(pin))]
        self._pins = [pin_fingerprint(pin, self._who) for pin in hop.trust.pins]

    @property
    def pins_hide_key_type(self) -> bool:
        """A fingerprint doesn't say which of the server's keys it belongs to."""
        return len(self._pins) > len(self._pinned_keys)

    def algorithms(self, supported: Sequence[str]) -> list[str]:
        """Order the algorithms so that the server shows a key that can be checked."""
        known = {key.type for key in (*self._pinned_keys, *(entry.key for entry in self._marked("")))}
        plain = sorted(supported, key=lambda algorithm: key_type(algorithm) not in known)
        certificates = [algorithm + _CERTIFICATE for algorithm in plain] if self._marked("@cert-authority") else []
        return certificates + plain

    def verify(self, key: PublicKey, certificate: PublicKey | None) -> None:
        if self._pins:
            if key.fingerprint not in self._pins:
                raise self._not_pinned(key)
            return
        self._refuse_if_revoked(key, certificate or key)
        if certificate and self._is_certified(certificate):
            return
        known = self._marked("")
        if any(entry.key == key for entry in known or self._known_without_port(key)):
            return
        if self._hop.trust.policy == "off":
            return
        if known:
            raise self._changed(key, next((entry for entry in known if entry.key.type == key.type), known[0]))
        if self._hop.trust.policy != "accept-new":
            raise self._unknown(key, certificate)
        self._record(key)

    def _marked(self, marker: str) -> list[KnownHost]:
        return [entry for entry in self._entries if entry.marker == marker]

    def _known_without_port(self, key: PublicKey) -> list[KnownHost]:
        # ssh accepts a key recorded under the bare name for any port.
        entries = [] if self._hop.trust.alias else entries_for(self._hop.host, self._files)
        about_key = [entry for entry in entries if entry.key == key]
        return [] if any(entry.marker for entry in about_key) else about_key

    def _refuse_if_revoked(self, *keys: PublicKey) -> None:
        places = [f"{entry.path}:{entry.line_number}" for entry in self._marked("@revoked") if entry.key in keys]
        file = self._hop.trust.revoked_file
        if file and any(_is_listed(key, file) for key in keys):
            places.append(file)
        if places:
            raise Failure(
                "host_key_revoked",
                f"The host key of {self._who} relies on {keys[0].fingerprint}, which is revoked in {places[0]}.",
                fix="Give the host a new key or certificate, and find out why it still shows this one.",
            )

    def _is_certified(self, certificate: PublicKey) -> bool:
        # paramiko negotiates host certificates but checks nothing about them.
        try:
            parsed = serialization.load_ssh_public_identity(certificate.line.encode())
            if not isinstance(parsed, serialization.SSHCertificate):
                return False
            parsed.verify_cert_signature()
        except (ValueError, InvalidSignature, UnsupportedAlgorithm):
            return False
        line = parsed.signature_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        authority = parse_public_key(line.decode())
        if authority:
            self._refuse_if_revoked(authority)
        principal = (self._hop.trust.alias or self._hop.host).lower().encode()
        return (
            any(entry.key == authority for entry in self._marked("@cert-authority"))
            and parsed.type is serialization.SSHCertificateType.HOST
            and parsed.valid_after <= time.time() < parsed.valid_before
            and (not parsed.valid_principals or principal in parsed.valid_principals)
            and not parsed.critical_options
        )

    def _record(self, key: PublicKey) -> None:
        trust = self._hop.trust
        try:
            for path in trust.user_files[:1]:
                record(path, self._name, key, hashed=trust.hash_names)
        except OSError as error:
            raise Failure(
                "host_key_not_recorded",
                f"The new host key of {self._who} cannot be added to {trust.user_files[0]}: {error.strerror}.",
                fix="Make that file writable, or name another with UserKnownHostsFile in the SSH config.",
            ) from None

    def _unknown(self, key: PublicKey, certificate: PublicKey | None) -> Failure:
        files = [path for path in self._hop.trust.user_files if path != "/dev/null"]
        pins = "the bastion's host_keys" if self._hop.role == "bastion" else "proxmox_host_keys"
        remedy = "name a UserKnownHostsFile in the SSH config that holds it."
        if files:
            remedy = f"run: echo {shlex.quote(f'{self._name} {key.line}')} >> {shlex.quote(files[0])}"
        alternative = "" if self._hop.role == "node" else f" or pin the key in {pins}"
        note = " Its certificate has expired, names another host or has an unknown signer." if certificate else ""
        return Failure(
            "host_key_unknown",
            f"The host key of {self._who} is not known: {key.type} {key.fingerprint}.{note}",
            fix=f"Set proxmox_ssh_host_key_checking to accept-new{alternative}. Or compare the fingerprint with "
            f"ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub on that machine, then {remedy}",
        )

    def _changed(self, key: PublicKey, known: KnownHost) -> Failure:
        return Failure(
            "host_key_changed",
            f"The host key of {self._who} has changed: it shows {key.type} {key.fingerprint}, but "
            f"{known.path}:{known.line_number} holds {known.key.type} {known.key.fingerprint}.",
            fix="Someone may be intercepting the connection. If you know that the machine was rebuilt, run: "
            f"ssh-keygen -f {shlex.quote(known.path)} -R {shlex.quote(self._name)} && "
            f"echo {shlex.quote(f'{self._name} {key.line}')} >> {shlex.quote(known.path)}",
        )

    def _not_pinned(self, key: PublicKey) -> Failure:
        setting = "host_keys of that bastion" if self._hop.role == "bastion" else "proxmox_host_keys"
        return Failure(
            "host_key_changed",
            f"The host key of {self._who} is {key.type} {key.fingerprint}, not the pinned {' or '.join(self._pins)}.",
            fix=f"Check that no other machine has this address. If the machine was rebuilt, update {setting}.",
        )


def pin_fingerprint(pin: str, who: str) -> str:
    if key := parse_public_key(pin):
        return key.fingerprint
    if match := _FINGERPRINT.search(pin):
        return match[0]
    raise invalid_option(
        f"A pinned host key of {who} is neither a public key nor a SHA256 fingerprint.",
        fix="Pin a line of /etc/ssh/ssh_host_*_key.pub, or the fingerprint that ssh-keygen -lf prints for it.",
    )


def key_type(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-") else algorithm


def _is_listed(key: PublicKey, path: str) -> bool:
    """Look in a RevokedHostKeys file, which is a list of keys or a KRL."""
    try:
        content = Path(path).read_bytes()
        if not content.startswith(b"SSHKRL"):
            return any(parse_public_key(line) == key for line in content.decode(errors="replace").splitlines())
        command = ["ssh-keygen", "-Q", "-f", path, "/dev/stdin"]
        return subprocess.run(command, input=key.line.encode(), capture_output=True, check=False).returncode != 0
    except OSError as error:
        raise Failure(
            "ssh_config_invalid",
            f"The RevokedHostKeys file {path} cannot be checked: {error.strerror}.",
            fix="Restore the file, or remove RevokedHostKeys from the SSH config.",
        ) from None
