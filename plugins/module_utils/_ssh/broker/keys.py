"""Gathers the keys to offer to a hop: those given, then the agent's and the SSH config's, in ssh's order."""

from __future__ import annotations

import base64
import contextlib
import functools
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..shared.hops import Hop
from .agent import AgentKey, agent_keys
from .known_hosts import PublicKey, parse_public_key
from .packing import Unpacker

with contextlib.suppress(ImportError):
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
    from paramiko.ecdsakey import ECDSAKey
    from paramiko.ed25519key import Ed25519Key
    from paramiko.pkey import PKey
    from paramiko.rsakey import RSAKey


@dataclass(frozen=True)
class Offer:
    label: str
    public: PublicKey
    signer: Any


class UnusableKeyError(Exception):
    """The message completes a sentence that starts with the key's name."""


class Keyring:
    """Loads each key only when its turn comes, since decrypting one is slow by design."""

    def __init__(self, hop: Hop) -> None:
        self._hop = hop
        self._agent = agent_keys(hop.identities.agent_socket, hop.timeout)
        self.problems: list[str] = []

    def offers(self) -> Iterator[Offer]:
        seen = set()
        for offer in self._candidates():
            if offer.public not in seen:
                seen.add(offer.public)
                yield offer

    def _candidates(self) -> Iterator[Offer]:
        given, identities = self._hop.credentials, self._hop.identities
        if given.private_key:
            yield from self._from_text("the given key text", given.private_key, identities.certificates)
        if given.private_key_file:
            yield from self._from_file(given.private_key_file)
        files = [path for path in identities.files if _read(path) is not None]
        in_agent = [path for path in files if self._in_agent(path)]
        for path in in_agent:
            yield from self._from_file(path)
        if not identities.files_only:
            yield from (Offer(f"agent key {key.comment!r}", key.public, key) for key in self._agent)
        for path in files:
            if path not in in_agent:
                yield from self._from_file(path)

    def _in_agent(self, path: str) -> AgentKey | None:
        public = _public_half(path) if self._agent else None
        return next((key for key in self._agent if key.public == public), None)

    def _from_file(self, path: str) -> Iterator[Offer]:
        certificates = (*self._hop.identities.certificates, f"{path}-cert.pub")
        if held := self._in_agent(path):
            yield from _with_certificates(f"{path} from the agent", held.public, held, certificates)
        elif (content := _read(path)) is None:
            self.problems.append(f"{path} does not exist or cannot be read")
        else:
            yield from self._from_text(path, content, certificates)

    def _from_text(self, label: str, content: str, certificates: Sequence[str]) -> Iterator[Offer]:
        try:
            key = _load(content, self._hop.credentials.passphrase)
        except UnusableKeyError as error:
            self.problems.append(f"{label} {error}")
        else:
            yield from _with_certificates(label, PublicKey(key.asbytes()), key, certificates)


def _with_certificates(label: str, public: PublicKey, signer: Any, paths: Sequence[str]) -> Iterator[Offer]:
    for path in paths:
        certificate = parse_public_key(_read(path) or "")
        # A certificate repeats its key's fields, which follow the key's type.
        if certificate and public.blob[4 + len(public.type) :] in certificate.blob:
            yield Offer(f"certificate {path}", certificate, _Certified(certificate, signer))
    yield Offer(label, public, signer)


@dataclass(frozen=True)
class _Certified:
    """Shows a certificate and signs with the key that it certifies."""

    certificate: PublicKey
    signer: Any
    public_blob: None = None

    def get_name(self) -> str:
        return self.certificate.type

    def asbytes(self) -> bytes:
        return self.certificate.blob

    def sign_ssh_data(self, data: bytes, algorithm: str) -> Any:
        return self.signer.sign_ssh_data(data, algorithm)


@functools.lru_cache(maxsize=64)
def _load(content: str, passphrase: str | None) -> PKey:
    # paramiko must be told a key's type, can't read PKCS#8, and reports every problem as "Invalid key".
    key = _decrypt(content.strip().replace("\r\n", "\n").encode() + b"\n", passphrase)
    if isinstance(key, rsa.RSAPrivateKey):
        return RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return ECDSAKey(vals=(key, key.public_key()))
    if isinstance(key, ed25519.Ed25519PrivateKey):
        encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
        plain = key.private_bytes(encoding, layout, serialization.NoEncryption())
        return Ed25519Key(file_obj=io.StringIO(plain.decode()))
    raise UnusableKeyError("is of a type that is not supported")


def _decrypt(data: bytes, passphrase: str | None) -> object:
    load = serialization.load_ssh_private_key if b"BEGIN OPENSSH" in data else serialization.load_pem_private_key
    try:
        return load(data, None)
    except UnsupportedAlgorithm:
        raise UnusableKeyError("can only be used through an SSH agent") from None
    except (TypeError, ValueError) as error:
        if isinstance(error, ValueError) and "password" not in str(error):
            raise UnusableKeyError("is not a private key in OpenSSH or PEM format") from None
    if not passphrase:
        raise UnusableKeyError("is encrypted, and there is no passphrase")
    try:
        return load(data, passphrase.encode())
    except (TypeError, ValueError, UnsupportedAlgorithm):
        raise UnusableKeyError("does not open with the passphrase") from None


def _public_half(path: str) -> PublicKey | None:
    """Find a key file's public key without its passphrase."""
    content = _read(path) or ""
    if "BEGIN OPENSSH" not in content:
        return parse_public_key(content) or parse_public_key(_read(f"{path}.pub") or "")
    try:
        fields = Unpacker(base64.b64decode(content.split("-----")[2]).removeprefix(b"openssh-key-v1\0"))
        _cipher, _kdf, _kdf_options, _count = fields.string(), fields.string(), fields.string(), fields.uint32()
        return PublicKey(fields.string())
    except (ValueError, IndexError):
        return None


def _read(path: str) -> str | None:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
