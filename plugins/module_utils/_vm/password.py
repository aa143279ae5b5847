"""Comparing a password with the salted hash that Proxmox stored."""

from __future__ import annotations

import hashlib
import hmac
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._core.errors import invalid_option
from .._core.libraries import require

# Proxmox stores what looks like one of these as it is, and hashes everything else.
HASHED = re.compile(r"\$(?:[156]|2[ay])(\$.+){2}")
# Hashes that Proxmox would take for the password itself.
UNKNOWN_HASH = re.compile(r"\$y\$.*|\$(?:gy|7|2x?|apr1|md5|sha1|scrypt|argon2(?:i|d|id)|pbkdf2[\w-]*)[$,].*\$.+")

# More rounds would take minutes to compare.
_SHA_CRYPT = re.compile(r"\$([56])\$(?:rounds=\d{1,6}\$)?[^$]{0,16}\$[^$]+")
_ROUNDS = 5000
# passlib sets parts of itself up at their first use, and fails if two threads do so at once.
_PASSLIB = threading.Lock()


def is_stored(password: str, stored: str | None, *, windows: bool) -> bool:
    if stored is None:
        return False
    if hmac.compare_digest(password.encode(), stored.encode()):
        return True
    # Windows would take a hash as the password itself.
    match = None if windows else _SHA_CRYPT.fullmatch(stored)
    if match is None:
        return False
    try:
        with _sha_crypt(match[1]) as crypt:
            return bool(crypt.verify(password, stored))
    except ValueError:  # a malformed hash, or a password that none can stand for
        return False


def respelt(password: str) -> str:
    """`$2b$` and `$2y$` are two names for one bcrypt, and Proxmox knows only the second."""
    return re.sub(r"^\$2b(?=\$\d\d\$.)", "$2y", password)


def hashed(password: str, seed: str) -> str:
    """The salt follows from the seed."""
    if HASHED.fullmatch(password):
        return password
    salt = hashlib.sha256(seed.encode()).hexdigest()[:16]
    try:
        with _sha_crypt("6") as crypt:
            return str(crypt.using(salt=salt, rounds=_ROUNDS).hash(password))
    except ValueError:
        raise invalid_option(
            "cloud_init.password has a NUL character, or is longer than 4096 bytes.", fix="Give another password."
        ) from None


@contextmanager
def _sha_crypt(kind: str) -> Iterator[Any]:
    """Imported late, since most tasks have no password to compare."""
    require("passlib")
    from passlib.handlers.sha2_crypt import sha256_crypt, sha512_crypt

    with _PASSLIB:
        yield sha256_crypt if kind == "5" else sha512_crypt
