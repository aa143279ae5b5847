"""The one error family: what happened, what to do, and a code that playbooks can branch on."""

from __future__ import annotations


class Failure(Exception):
    """Something the operator can put right.

    `code` is public interface and has an entry in docs/errors.md. Write it as a literal, so that a test can find it.
    `cause` and `fix` are whole sentences and never hold a secret.
    """

    def __init__(self, code: str, cause: str, *, fix: str) -> None:
        self.docs = f"docs/errors.md#{code}"
        super().__init__(f"{cause} {fix} (See {self.docs})")
        self.code = code
        self.cause = cause
        self.fix = fix

    def as_result(self) -> dict[str, str]:
        return {"code": self.code, "cause": self.cause, "fix": self.fix, "docs": self.docs}


def invalid_option(cause: str, *, fix: str) -> Failure:
    return Failure("invalid_option", cause, fix=fix)


def missing_library(package: str, python: str) -> Failure:
    return Failure(
        "missing_library",
        f"The Python package {package} is not installed for {python}.",
        fix=f"Run: {python} -m pip install {package}",
    )
