"""The steps of the access module. None holds a secret."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class SetRole:
    name: str
    before: frozenset[str] | None
    privileges: frozenset[str]

    @property
    def summary(self) -> str:
        if self.before is None:
            return f"create the role {self.name} with {', '.join(sorted(self.privileges))}"
        signed = [f"{'+' if name in self.privileges else '-'}{name}" for name in sorted(self.before ^ self.privileges)]
        return f"change the role {self.name}: {', '.join(signed)}"


@dataclass(frozen=True)
class AddUser:
    name: str

    @property
    def summary(self) -> str:
        return f"create the user {self.name}"


@dataclass(frozen=True)
class RemoveToken:
    token: str

    @property
    def summary(self) -> str:
        return f"remove the token {self.token}"


@dataclass(frozen=True)
class AddToken:
    token: str
    file: str

    @property
    def summary(self) -> str:
        return f"create the token {self.token}, and write its secret to {self.file}"


@dataclass(frozen=True, order=True)
class AclEntry:
    """Of the access control list."""

    path: str
    who: str
    role: str


@dataclass(frozen=True)
class SetEntry:
    entry: AclEntry
    present: bool

    @property
    def summary(self) -> str:
        verb, towards = ("grant", "to") if self.present else ("revoke", "from")
        return f"{verb} {self.entry.role} on {self.entry.path} {towards} {self.entry.who}"


@dataclass(frozen=True)
class AllowContent:
    storage: str
    added: frozenset[str]

    @property
    def summary(self) -> str:
        return f"allow {' and '.join(sorted(self.added))} on {self.storage}"


@dataclass(frozen=True)
class OnNode:
    node: str
    what: str
    script: str

    @property
    def summary(self) -> str:
        return f"{self.what} on {self.node} over SSH"


AccessStep: TypeAlias = SetRole | AddUser | RemoveToken | AddToken | SetEntry | AllowContent | OnNode


def diff(steps: Sequence[AccessStep]) -> dict[str, str]:
    return {"before": "", "after": "".join(f"{step.summary}\n" for step in steps)}
