"""Where a lookup in the inventory finds a file. Ansible would look beside the playbook, which is the collection's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cache, partial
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


def keep_new_files_out_of_the_collection(loader: Any) -> None:
    """The lookup `password` stores its file beside the play, where other plays miss it and an upgrade deletes it."""
    playbook = running_playbook()
    folder = Path(playbook.folder) if playbook and not is_ours(playbook.folder) else Path.cwd()
    as_ansible_does = partial(type(loader).path_dwim, loader)

    def resolve(given: str | bytes) -> str:
        given = os.fsdecode(given)
        found: str = as_ansible_does(given)
        if is_ours(loader.get_basedir()) and not Path(found).exists() and not given.startswith(("/", "~")):
            return str(as_ansible_does(str(folder / given)))
        return found

    loader.path_dwim = resolve


def _inventory_folder(inventory: Any) -> str | None:
    """The implicit localhost has the variables of `all`, but not the inventory_dir that they may be built from."""
    files = (each for each in inventory._inventory.processed_sources if each and "," not in each)  # no lists of hosts
    folders = {str(Path(each).parent) for each in files}
    return folders.pop() if len(folders) == 1 else None


@cache
def is_ours(path: str) -> bool:
    return any(Path(path).resolve().is_relative_to(_COLLECTION / folder) for folder in ("playbooks", "roles"))
