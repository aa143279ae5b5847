"""Reads and extends known_hosts files. paramiko's reader has no wildcards, and one marker line aborts its load."""

from __future__ import annotations

import base64
import fcntl
import hashlib
import hmac
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PublicKey:
    blob: bytes

    @property
    def type(self) -> str:
        return self.blob[4 : 4 + int.from_bytes(self.blob[:4], "big")].decode("ascii", "replace")

    @property
    def fingerprint(self) -> str:
        return "SHA256:" + base64.b64encode(hashlib.sha256(self.blob).digest()).decode().rstrip("=")

    @property
    def line(self) -> str:
        return f"{self.type} {base64.b64encode(self.blob).decode()}"


@dataclass(frozen=True)
class KnownHost:
    marker: str
    key: PublicKey
    path: str
    line_number: int


def parse_public_key(line: str) -> PublicKey | None:
    """Find the key in a line of a .pub, authorized_keys or known_hosts file."""
    words = line.split()
    for index, word in enumerate(words[1:]):
        try:
            key = PublicKey(base64.b64decode(word, validate=True))
        except ValueError:
            continue
        if key.type == words[index]:
            return key
    return None


def entries_for(name: str, paths: Iterable[str]) -> list[KnownHost]:
    """Return the lines about `name`. Like ssh, skip files that can't be read and lines that can't be parsed."""
    return [entry for path in paths for entry in _read(path, name.lower())]


def record(path: str, name: str, key: PublicKey, *, hashed: bool) -> None:
    file = Path(path)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    salt = os.urandom(20)
    written = f"|1|{base64.b64encode(salt).decode()}|{_hash(salt, name)}" if hashed else name
    with file.open("a+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
        separator = "" if stream.read(1) in (b"", b"\n") else "\n"
        stream.write(f"{separator}{written} {key.line}\n".encode())


def _read(path: str, name: str) -> Iterator[KnownHost]:
    try:
        lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError:
        return
    for number, line in enumerate(lines, start=1):
        words = line.split()
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        if len(words) < 3 or words[0].startswith("#") or not _matches(words[0], name):
            continue
        if key := parse_public_key(" ".join(words[1:3])):
            yield KnownHost(marker, key, path, number)


def _matches(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        salt, _bar, digest = patterns[3:].partition("|")
        try:
            return _hash(base64.b64decode(salt), name) == digest
        except ValueError:
            return False
    hits = [pattern for pattern in patterns.lower().split(",") if _wildcard_matches(pattern.removeprefix("!"), name)]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def _wildcard_matches(pattern: str, name: str) -> bool:
    if "*" not in pattern and "?" not in pattern:
        return pattern == name
    # Not fnmatch: the brackets of [host]:port are literal.
    return re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name) is not None


def _hash(salt: bytes, name: str) -> str:
    return base64.b64encode(hmac.digest(salt, name.encode(), "sha1")).decode()
