"""Digests of custom data and of keys, by which a later run tells what has changed. The VM's record stores them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..._pve.guest.cloud_record import NO_USER_DATA
from ..._pve.guest.model import Vm
from ..._pve.guest.values import split_ssh_keys
from ..seed.kinds import Config, recognise
from ..seed.text import as_mapping, in_sorted_order

# Stands for the account that the image names.
DEFAULT_ACCOUNT = "default"
# These two of user-data reach a guest after its first boot too, so each has marks of its own.
BOOT_COMMANDS, _KEYS = "bootcmd", "ssh_authorized_keys"
KEY = "key"
_BLOB = re.compile(r"(?<!\S)AAAA[A-Za-z0-9+/=]+")


def marks_of(part: str, given: object) -> frozenset[str]:
    """An empty text has none, since it removes the part."""
    if given == "":
        return frozenset()
    content = _content(part, given)
    if part != "user" or not isinstance(content, Mapping):
        return frozenset({_mark(part, content)} if content else ())
    rest = {key: value for key, value in content.items() if key not in (BOOT_COMMANDS, _KEYS)}
    commands = [_mark(BOOT_COMMANDS, content[BOOT_COMMANDS])] if content.get(BOOT_COMMANDS) else []
    listed = content.get(_KEYS)
    keys = [f"{KEY}_{digest}" for digest in key_digests(map(str, listed if isinstance(listed, list) else [listed]))]
    return frozenset({_mark(part, rest) if rest else NO_USER_DATA, *commands, *keys})


def of_kind(marks: frozenset[str], *kinds: str) -> frozenset[str]:
    return frozenset(mark for mark in marks if mark.partition("_")[0] in kinds)


def of_part(marks: frozenset[str], part: str) -> frozenset[str]:
    return of_kind(marks, part, *((BOOT_COMMANDS, KEY) if part == "user" else ()))


def delivered_keys(vm: Vm, marks: frozenset[str]) -> set[str]:
    of_user_data = {mark.partition("_")[2] for mark in of_kind(marks, KEY)}
    return of_user_data | key_digests(split_ssh_keys(vm.config.get("sshkeys", "")))


def named_account(user_data: object) -> frozenset[str]:
    """The one that gets the keys, if the user-data says which."""
    content = _content("user", user_data) if user_data else {}
    own = content.get("user") if isinstance(content, Mapping) else None
    name = own.get("name") if isinstance(own, Mapping) else own
    return frozenset({str(name)} if name else ())


def _content(part: str, given: object) -> Mapping[str, Any] | str:
    if part in ("meta", "network"):
        return as_mapping(f"{part}_data", given)
    found = recognise(f"{part}_data", given)
    return found.content if isinstance(found, Config) else found.text


def key_digests(lines: Iterable[str]) -> set[str]:
    """The guest works out the same, so a key's options and comment make no difference."""
    blobs = filter(None, map(_BLOB.search, lines))
    return {hashlib.sha256(blob[0].encode()).hexdigest()[:12] for blob in blobs}


def _mark(kind: str, content: Any) -> str:
    return f"{kind}_{_slow_digest(json.dumps(in_sorted_order(content), default=str))}"


@lru_cache(maxsize=64)
def _slow_digest(text: str) -> str:
    """Whoever may see the VM sees it, and the data can hold a password."""
    return hashlib.scrypt(text.encode(), salt=b"drawbridge.proxmox", n=2**11, r=8, p=1, dklen=4).hex()
