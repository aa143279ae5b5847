"""The authorized_keys files of a guest's accounts. cloud-init adds to them, and the accounts may edit their own."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_BLOB = re.compile(r"AAAA\S+")


def home_of(account: str) -> str:
    return "root" if account == "root" else f"home/{account}"


class Keyring:
    def __init__(self, tree: Path) -> None:
        self._tree = tree

    def path(self, account: str) -> Path:
        return self._tree / home_of(account) / ".ssh/authorized_keys"

    def read(self, account: str) -> str:
        try:
            with open(self.path(account), opener=_no_link) as file:
                return file.read()
        except FileNotFoundError:
            return ""

    def write(self, account: str, text: str) -> None:
        self.path(account).parent.mkdir(parents=True, exist_ok=True)
        with open(self.path(account), "w", opener=_no_link) as file:
            file.write(text)

    def add(self, account: str, keys: Iterable[str]) -> None:
        """A line with the same key is replaced, and no other is touched."""
        new = {_blob(key): key for key in keys}
        lines = self.read(account).splitlines()
        had = set(map(_blob, lines))
        lines = [*(new.get(_blob(line), line) for line in lines), *(new[blob] for blob in new if blob not in had)]
        self.write(account, "".join(f"{line}\n" for line in lines))


def _blob(line: str) -> str:
    return found[0] if (found := _BLOB.search(line)) else line


def _no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o644)
