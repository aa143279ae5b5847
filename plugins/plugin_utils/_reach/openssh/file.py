"""The config and its known_hosts: what they held, what they are to hold, and writing them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ....module_utils._core.errors import Failure, invalid_option
from ....module_utils._core.options import Option
from ..._controller.host_variables import Role
from .blocks import BASTION_NAME, Entries, Files, quoted

SSH_CONFIG = Role(
    "ssh_config",
    (Option("file", "path", "B(Required.) The OpenSSH configuration file to write, such as V(~/.ssh/fleet.conf)."),),
    empty_is_unset=True,
    docs="docs/how-to/ssh-config.md",
)
_HEAD = "# drawbridge.proxmox.ssh_config: v1. The next run replaces your edits."


def files_of(variables: Mapping[str, Any]) -> Files:
    """Checked, so that a bad one is refused before the first request."""
    if not (given := SSH_CONFIG.read(variables)["file"]):
        fix = "Say where to write, as in -e ssh_config_file=~/.ssh/fleet.conf."
        raise invalid_option("ssh_config_file is not set.", fix=fix)
    files = Files(Path(given).resolve())
    quoted(files.config)
    if not (files.config.parent.is_dir() and os.access(files.config.parent, os.W_OK | os.X_OK)):
        raise _unusable(files.config, "its directory is missing or not writable")
    read(files)
    return files


def read(files: Files) -> dict[Path, str]:
    """The keys come first, as in writing: a config is never ahead of them."""
    texts = {path: _text_of(path) for path in (files.keys, files.config)}
    for path, text in texts.items():
        if text.strip() and text.splitlines()[0] != _HEAD:
            raise Failure(
                "ssh_config_file_foreign",
                f"{path} is not a file that this release of ssh_config wrote, so it is not replaced.",
                fix="Give ssh_config_file a name of its own, and Include that file in your SSH config.",
            )
    return texts


def parse(texts: Mapping[Path, str], files: Files) -> Entries:
    blocks = (block.strip("\n") for block in texts[files.config].split("\n\n"))
    entries = Entries({block.split()[1]: block for block in blocks if block.startswith("Host ")})
    lines = [line.partition(" ") for line in texts[files.keys].splitlines()]
    entries.keys = {name: [key for alias, _space, key in lines if alias == name.lower()] for name in entries.blocks}
    return entries


def merged(earlier: Entries, kept: Collection[str], fresh: Iterable[Entries], hosts: Iterable[str]) -> Entries:
    """The hosts that have an entry, in this order, and then the bastions that lead to them."""
    known = Entries({name: block for name, block in earlier.blocks.items() if name in kept or _is_a_bastion(name)})
    known.keys = dict(earlier.keys)
    for each in fresh:
        known.blocks |= each.blocks
        known.keys |= each.keys
    names = [name for name in hosts if name in known.blocks]
    for name in names:
        leads = dict.fromkeys(BASTION_NAME.findall(known.blocks[name]))
        names += [each for each in leads if each in known.blocks and each not in names]
    return Entries({name: known.blocks[name] for name in names}, {name: known.keys[name] for name in names})


def render(entries: Entries, files: Files) -> dict[Path, str]:
    keys = [f"{name.lower()} {key}" for name, each in entries.keys.items() for key in each]
    return {
        files.keys: "\n".join([_HEAD, *keys]) + "\n",
        files.config: "\n\n".join([_HEAD, *entries.blocks.values()]) + "\n",
    }


def write(path: Path, text: str) -> None:
    """Whole or not at all, and for its owner alone, as ssh demands."""
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
    except OSError as error:
        raise _unusable(path, error.strerror) from None


def _is_a_bastion(name: str) -> bool:
    return bool(BASTION_NAME.fullmatch(name))


def _text_of(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise _unusable(path, "it is not a plain file")
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    except OSError as error:
        raise _unusable(path, error.strerror) from None


def _unusable(path: Path, reason: str | None) -> Failure:
    fix = "Give ssh_config_file a file in a directory that exists and may be written."
    return invalid_option(f"{path} cannot be written: {reason}.", fix=fix)
