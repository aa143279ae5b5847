"""Where a lookup in the inventory finds a file. Ansible would look beside the playbook, which is the collection's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .running_task import running_playbook

_COLLECTION = Path(__file__).resolve().parents[3]


def search_path(ansibles: Iterable[str], variables: Mapping[str, Any]) -> list[str]:
    """Ansible's own places come first, so the user's roles and plays find what they would anyway."""
    playbook = running_playbook()
    places = [*ansibles, variables.get("playbook_dir"), playbook and playbook.folder, variables.get("inventory_dir")]
    return [each for each in dict.fromkeys(map(str, filter(None, [*places, Path.cwd()]))) if not is_ours(each)]


@cache
def is_ours(path: str) -> bool:
    return any(Path(path).resolve().is_relative_to(_COLLECTION / folder) for folder in ("playbooks", "roles"))
