"""Comparing a password with the salted hash that Proxmox stored. Python 3.13 dropped `crypt`, so this is SHA-crypt."""

from __future__ import annotations

import hashlib
import hmac
import re

# Proxmox stores what looks like one of these as it is, and hashes everything else.
HASHED = re.compile(r"\$(?:[156]|2[ay])(\$.+){2}")
# Hashes that Proxmox would take for the password itself.
UNKNOWN_HASH = re.compile(r"\$y\$.*|\$(?:gy|7|2x?|apr1|md5|sha1|scrypt|argon2(?:i|d|id)|pbkdf2[\w-]*)[$,].*\$.+")

_SHA_CRYPT = re.compile(r"\$([56])\$(?:rounds=(\d{1,6})\$)?([^$]{0,16})\$(.+)")
_ALPHABET = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_ROUNDS = 5000


def is_stored(password: str, stored: str | None, *, windows: bool) -> bool:
    if stored is None:
        return False
    if hmac.compare_digest(password.encode(), stored.encode()):
        return True
    # Windows would take a hash as the password itself.
    match = None if windows else _SHA_CRYPT.fullmatch(stored)
    return match is not None and _digest(match[1], password, match[3], int(match[2] or _ROUNDS)) == match[4]


def respelt(password: str) -> str:
    """`$2b$` and `$2y$` are two names for one bcrypt, and Proxmox knows only the second."""
    return re.sub(r"^\$2b(?=\$\d\d\$.)", "$2y", password)


def hashed(password: str, seed: str) -> str:
    """The salt follows from the seed."""
    if HASHED.fullmatch(password):
        return password
    salt = hashlib.sha256(seed.encode()).hexdigest()[:16]
    return f"$6${salt}${_digest('6', password, salt, _ROUNDS)}"


def _digest(kind: str, password_text: str, salt_text: str, rounds: int) -> str:
    def digest(*parts: bytes) -> bytes:
        return hashlib.new("sha256" if kind == "5" else "sha512", b"".join(parts)).digest()

    def stretched(block: bytes, length: int) -> bytes:
        return (block * (length // len(block) + 1))[:length]

    password, salt = password_text.encode(), salt_text.encode()
    alternate = digest(password, salt, password)
    bits = [alternate if len(password) >> bit & 1 else password for bit in range(len(password).bit_length())]
    state = digest(password, salt, stretched(alternate, len(password)), *bits)
    key = stretched(digest(password * len(password)), len(password))
    spice = stretched(digest(salt * (16 + state[0])), len(salt))
    for turn in range(rounds):
        first, last = (key, state) if turn % 2 else (state, key)
        state = digest(first, spice if turn % 3 else b"", key if turn % 7 else b"", last)
    return _encoded(state)


def _encoded(state: bytes) -> str:
    """The format's own base 64: bytes in interleaved, rotating threes, least significant character first."""
    third = len(state) // 3
    groups = []
    for index in range(third):
        three = [state[index], state[index + third], state[index + 2 * third]]
        turn = (-index if len(state) == 32 else index) % 3
        groups.append((bytes(three[turn:] + three[:turn]), 4))
    rest = state[3 * third :][::-1]
    groups.append((rest, len(rest) + 1))
    return "".join(_ALPHABET[int.from_bytes(data) >> 6 * place & 63] for data, size in groups for place in range(size))
