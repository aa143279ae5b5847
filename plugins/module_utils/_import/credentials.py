"""Which of a VM's config values may hold a secret. One that is wrongly suspected only stays undeclared. Pure."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import unquote

from .._pve.guest.mark import notes_of
from .._pve.guest.model import Vm
from .._vm.configure import SECRET_KEYS

# Where people and tools write what they like. Every other value has a format.
_FREE_TEXT = re.compile(r"description|smbios1|sshkeys|ciuser")
_KEY_BODY = re.compile(r"AAAA\S+")
_CREDENTIAL = re.compile(
    r"""
      pass(?:word|wort|wd|phrase|code) | kennwort | secret | credential | (?:api|access|recovery|license|product).?key
    | (?<![a-z]) (?:pass|pwd?|psk|pin|token|login|key) \W{0,3} [:=]
    | (?<![a-z]) (?:pwd?|psk|creds?) \s+ \S | (?<![a-z]) (?:pass|pin|login) \s+ (?:is \s+)? \S*\d
    | (?<![\w/.-]) (?:root|admin|administrator) (?: \s* [/|] \s* | : ) \S     # an account and its password
    | (?<!\S) (?!\S*://) (?=\S*\d) (?=\S*[!$^]|\S*\w[#*]\w) (?-i: (?=\S*[a-z]) (?=\S*[A-Z]) ) \S{8}  # a strong one
    | token \s+ \S*\d | bearer \s | PRIVATE \s KEY
    | :// [^\s/@]* : [^\s/@]+ @             # a URL with a login
    | \$ (?:[156y]|2[aby]) \$ \S+ \$        # a password's hash
    | \S+ @ \S+ ! \S+ =                     # a token of Proxmox
    | \b (?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|hvs\.|tskey-|eyJ) [\w-]{10} | (?-i: \b AKIA [A-Z0-9]{16} )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def may_be_secret(key: str, vm: Vm, known: Collection[str]) -> bool:
    """`known` are the secrets of the connection."""
    if key in SECRET_KEYS:
        return True
    texts = list(_texts(key, vm))
    looks_like_one = _FREE_TEXT.fullmatch(key) and any(_CREDENTIAL.search(_KEY_BODY.sub("", text)) for text in texts)
    return bool(looks_like_one) or any(secret in text for secret in known for text in texts)


def _texts(key: str, vm: Vm) -> Iterator[str]:
    text = notes_of(vm) if key == "description" else vm.config[key]
    yield from (text, unquote(text))
    for field in vm.fields(key).values() if key == "smbios1" else ():
        with suppress(ValueError):
            yield base64.b64decode(field, validate=True).decode(errors="replace")
