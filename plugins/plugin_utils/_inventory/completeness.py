"""Whether Ansible has read every inventory source whole. Where it has not, it only warns and goes on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.inventory.manager import IGNORED
from ansible.utils.display import Display
from ansible.utils.path import unfrackpath

# Ansible's yaml and toml plugins leave out what they do not understand, and keep no other record of it.
_SKIPPED = re.compile(r"Skipping (?:(?:unexpected )?key \(.*\) in group \(.*\)|'.*' as this is not a valid group)")
# By source. The main process parses the inventory, and its workers inherit this.
_OFFLINE_NODES: dict[str, list[str]] = {}


def note_offline_nodes(source: str, nodes: list[str]) -> None:
    _OFFLINE_NODES[source] = nodes


def gaps_in(inventory: Any) -> list[str]:
    """A sentence for each. `inventory` is Ansible's manager."""
    sources = (each if "," in each else unfrackpath(each, follow=False) for each in inventory._sources if each)
    skipped = sorted(match[0] for warning in Display()._warns if (match := _SKIPPED.search(warning)))
    return [
        *(gap for source in sources for gap in _gaps(source, inventory)),
        *(f"A part of the inventory was passed over: {each}." for each in skipped),
    ]


def _gaps(source: str, inventory: Any) -> Iterator[str]:
    path = Path(source)
    # A list of hosts can be too long for a file's name.
    if os.path.lexists(source) and path.is_dir():
        entries = sorted(each for each in path.iterdir() if not IGNORED.search(os.fsencode(each.name)))
        if not entries:
            yield f"The inventory directory {source} has no source in it."
        for entry in entries:
            yield from _gaps(str(entry), inventory)
    elif source not in inventory._inventory.processed_sources:
        yield f"The inventory source {source} could not be parsed."
    elif not (os.path.lexists(source) and path.is_file()):
        return
    elif _was_read_as_ini(path, inventory):
        yield f"The inventory script {source} has failed."
    elif not path.stat().st_size:
        yield f"The inventory source {source} is empty, as after a failed export."
    elif nodes := _OFFLINE_NODES.get(source):
        yield f"The inventory source {source} lacks the VMs on {', '.join(nodes)}, which did not answer."


def _was_read_as_ini(file: Path, inventory: Any) -> bool:
    """Ansible tries the ini plugin on a script that has failed, which takes a line of one word for a host."""
    if not os.access(file, os.X_OK | os.R_OK):
        return False
    text = file.read_text(encoding="utf-8", errors="replace")
    words = {line.split()[0] for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")}
    return text.startswith("#!") and words <= set(inventory.hosts)
