"""The one error family: what happened, what to do, and a code that playbooks can branch on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .secrets import masked


class Failure(Exception):
    """Something the operator can put right.

    `code` is public interface and has an entry in docs/errors.md. Write it as a literal, so that a test can find it.
    `cause` and `fix` are whole sentences and never hold a secret. `about` has the option names, slots and values that
    pick out the option at fault, so that the variable which gave it can be named.
    """

    def __init__(self, code: str, cause: str, *, fix: str, about: tuple[str, ...] = ()) -> None:
        self.docs = f"docs/errors.md#{code}"
        super().__init__(f"{cause} {fix} (See {self.docs})")
        self.code = code
        self.cause = cause
        self.fix = fix
        self.about = about
        self.cluster: str | None = None

    @staticmethod
    def from_result(result: Mapping[str, Any]) -> Failure:
        return Failure(result["code"], result["cause"], fix=result["fix"]).in_cluster(result.get("cluster"))

    def in_cluster(self, name: str | None) -> Failure:
        """For an inventory that has several."""
        if not name:
            return self
        named = Failure(self.code, of_cluster(name, self.cause), fix=self.fix, about=self.about)
        named.cluster = name
        return named

    def without(self, secrets: Iterable[object]) -> Failure:
        """For a cause with someone else's words in it, which may quote what they were sent."""
        return Failure(self.code, masked(self.cause, secrets), fix=self.fix, about=self.about)

    def as_result(self) -> dict[str, str]:
        where = {"cluster": self.cluster} if self.cluster else {}
        return {"code": self.code, "cause": self.cause, "fix": self.fix, "docs": self.docs, **where}

    def as_failed(self) -> dict[str, Any]:
        """The result of the task that it ends."""
        return {"failed": True, "changed": False, "msg": str(self), **self.as_result()}


def of_cluster(name: str | None, text: str) -> str:
    """It is said once, also if `text` quotes a message that has it."""
    start = f"Cluster {name}: "
    return start + text.replace(start, "") if name else text


def invalid_option(cause: str, *, fix: str, about: tuple[str, ...] = ()) -> Failure:
    return Failure("invalid_option", cause, fix=fix, about=about)


def missing_library(package: str, python: str) -> Failure:
    return Failure(
        "missing_library",
        f"The Python package {package} is not installed for {python}.",
        fix=f"Run: {python} -m pip install {package}",
    )
