"""Where a lookup in the inventory finds a file. Ansible would look beside the playbook, which is the collection's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .running_task import running_playbook

_COLLECTION = Path(__file__).resolve().parents[3]


def places(ansibles: Iterable[str], variables: Mapping[str, Any], manager: Any) -> dict[str, Any]:
    """The variables that say so. Ansible's own places come first, so the user's roles and plays find their files."""
    folder = variables.get("inventory_dir") or (manager and _inventory_folder(manager._inventory))
    playbook = running_playbook()
    tried = filter(None, [*ansibles, variables.get("playbook_dir"), playbook and playbook.folder, folder, Path.cwd()])
    path = [each for each in dict.fromkeys(map(str, tried)) if not is_ours(each)]
    return {"ansible_search_path": path, **({"inventory_dir": folder} if folder else {})}


def _inventory_folder(inventory: Any) -> str | None:
    """The implicit localhost has the variables of `all`, but not the inventory_dir that they may be built from."""
    files = (each for each in inventory._inventory.processed_sources if each and "," not in each)  # no lists of hosts
    folders = {str(Path(each).parent) for each in files}
    return folders.pop() if len(folders) == 1 else None


@cache
def is_ours(path: str) -> bool:
    return any(Path(path).resolve().is_relative_to(_COLLECTION / folder) for folder in ("playbooks", "roles"))
