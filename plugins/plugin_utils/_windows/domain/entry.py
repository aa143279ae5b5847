"""A computer account as the directory has it, and the mark in its description. See docs/stored-data.md. Pure."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

from ....module_utils._pve.guest.lines import join_fields, readable, split_fields

_VERSION = 1
# Also for .NET, in scripts/account.ps1.
MARK_PATTERN = r"drawbridge\.proxmox: v(\d+)((?: \w+=\S+)*)"
_TRACES = ("operatingSystem", "lastLogonTimestamp", "servicePrincipalName")
ATTRIBUTES = (
    "sAMAccountName",
    "objectSid",
    "objectCategory",
    "userAccountControl",
    "description",
    "logonCount",
    *_TRACES,
)
_DISABLED, _WRITABLE_CONTROLLER, _READ_ONLY_CONTROLLER = 2, 8192, 67108864


@dataclass(frozen=True)
class Holder:
    """The machine that joined with an account. One that is not our VM has only `machine`."""

    machine: str | None = None  # Windows' own SID
    owner: str | None = None
    cluster: str | None = None
    vmid: str | None = None
    uuid: str | None = None
    vm: str | None = None

    def __str__(self) -> str:
        return f"{self.vm} (VM {self.vmid}, owner {self.owner})" if self.vmid else f"the machine {self.machine}"

    @property
    def mark(self) -> str:
        return f"drawbridge.proxmox: v{_VERSION} {join_fields(asdict(self))}"

    def same_as(self, other: Holder) -> bool:
        """A copy of a VM has Windows' SID too, and a restored backup its UUID."""
        if self.vmid and other.vmid:
            return (self.cluster, self.vmid, self.uuid) == (other.cluster, other.vmid, other.uuid)
        return bool(self.machine) and self.machine == other.machine


@dataclass(frozen=True)
class ComputerAccount:
    dn: str
    name: str
    sid: str
    kind: str = "member"  # or "controller", or "service"
    disabled: bool = False
    used: bool = True  # False for one that was made ahead of a join
    holder: Holder | None = None


def parse_entry(dn: str, attributes: Mapping[str, Sequence[bytes]]) -> ComputerAccount:
    """What the join account may not read counts as a sign of use."""
    raw = {name.lower(): values[0] for name, values in attributes.items() if values}
    text = {name: raw.get(name.lower(), b"").decode(errors="replace") for name in ATTRIBUTES}
    flags = int(text["userAccountControl"] or 0)
    kind = "member" if text["objectCategory"].lower().startswith("cn=computer,") else "service"
    return ComputerAccount(
        dn,
        text["sAMAccountName"].removesuffix("$"),
        _sid(raw.get("objectsid", b"")),
        kind="controller" if flags & (_WRITABLE_CONTROLLER | _READ_ONLY_CONTROLLER) else kind,
        disabled=bool(flags & _DISABLED),
        used=text["logonCount"] != "0" or any(text[name] for name in _TRACES),
        holder=_holder(dn, text["description"]),
    )


def named(name: str) -> str:
    """A search filter. The account has the first 15 characters of a longer host name."""
    return f"(sAMAccountName={_escaped(f'{name[:15]}$')})"


def with_sid(sid: str) -> str:
    return f"(objectSid={_escaped(sid)})"


def _escaped(value: str) -> str:
    return re.sub(rb"[^\w$-]", lambda byte: b"\\%02x" % byte[0][0], value.encode()).decode()


def _sid(value: bytes) -> str:
    """MS-DTYP 2.4.2.2."""
    parts = struct.unpack_from(f"<{len(value[8:]) // 4}I", value[8:])
    return "-".join(map(str, ("S", value[0], int.from_bytes(value[2:8], "big"), *parts))) if parts else ""


def _holder(dn: str, description: str) -> Holder | None:
    for text in readable(re.compile(MARK_PATTERN), description, _VERSION, of=dn, kind="a mark"):
        given = split_fields(text)
        return Holder(*(given.get(each.name) for each in fields(Holder)))
    return None
