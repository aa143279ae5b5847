"""Looks up and marks a computer account from the host itself, which has to reach a controller in any case."""

from __future__ import annotations

import base64
from dataclasses import dataclass

from ..names import base_of
from ..powershell import ScriptFailed
from .entry import ATTRIBUTES, MARK_PATTERN, ComputerAccount, named, parse_entry
from .host import WindowsHost
from .refusals import bind_reason
from .wanted import Account

_LOGON_FAILURE, _NO_SUCH_DOMAIN = 1326, 1355


@dataclass(frozen=True)
class FoundAccount:
    entry: ComputerAccount | None = None  # as it was before any marking
    unmarked: str | None = None  # why the mark could not be written


def find_account(
    host: WindowsHost, login: Account, domain: str, name: str, servers: list[str], mark: str | None = None
) -> FoundAccount:
    """`mark` replaces the account's mark, and an empty one removes it. Then every server is asked until one has it."""
    answer = host.script(
        "account",
        user=login.user,
        password=login.password,
        servers=servers,
        base=base_of(domain),
        filter=named(name),
        attributes=ATTRIBUTES,
        mark=mark,
        pattern=MARK_PATTERN,
    )
    if "rejected" in answer:
        raise ScriptFailed(
            f"{answer['server']} says that {bind_reason(answer['rejected'])}", {"number": _LOGON_FAILURE}
        )
    if "unreachable" in answer:
        raise ScriptFailed(f"no controller answers LDAP ({answer['unreachable']})", {"number": _NO_SUCH_DOMAIN})
    if "dn" not in answer:
        return FoundAccount()
    attributes = {name: [base64.b64decode(value)] for name, value in answer["attributes"].items()}
    return FoundAccount(parse_entry(answer["dn"], attributes), answer.get("unmarked"))
