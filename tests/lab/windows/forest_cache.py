"""Keeps a freshly provisioned forest for the labs that follow, since making one takes longer than most tests."""

import fcntl
import hashlib
import shutil
import subprocess
from collections.abc import Callable
from datetime import date
from pathlib import Path

from .sandbox import PATH

_HERE = Path(__file__).parent
_STORE = _HERE / "__pycache__" / "forests"


def restore_or_make(directory: Path, address: str, make: Callable[[], None]) -> None:
    """Fill `directory` as `make` does. Samba must not be running on it."""
    _STORE.mkdir(0o700, parents=True, exist_ok=True)
    kept = _STORE / _key(address)
    with (_STORE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if kept.exists():
            shutil.copytree(kept, directory, symlinks=True, dirs_exist_ok=True)
            return
        make()
        for stale in filter(Path.is_dir, _STORE.iterdir()):
            shutil.rmtree(stale)
        shutil.copytree(directory, _STORE / "draft", symlinks=True).rename(kept)


def _key(address: str) -> str:
    """It has the date, because the passwords in a directory age."""
    version = subprocess.check_output(["samba", "--version"], env={"PATH": PATH})
    recipe = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))
    return hashlib.sha256(f"{address} {date.today()}".encode() + version + recipe).hexdigest()[:16]
