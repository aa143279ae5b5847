"""What the one task of the playbook import does: check, read, write, and say what came of it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._core.options import Params, secret_values
from ....module_utils._core.settings import SETTINGS
from ....module_utils._core.ssh_settings import secrets_in
from ....module_utils._import.inventory import Imported
from ....module_utils._import.reading import Census
from ....module_utils._import.survey import import_vms
from ....module_utils._pve.session import Invocation, open_session
from .file import check_free, create
from .options import read_request
from .text import inventory_text

# Ansible reads no other file as a YAML inventory.
_SUFFIXES = ("", ".yml", ".yaml")


@dataclass(frozen=True)
class ImportOutcome:
    written: bool
    report: str
    artifact: dict[str, Any]


def run_import(variables: Mapping[str, Any], settings: Params, invocation: Invocation) -> ImportOutcome:
    request = read_request(variables)
    if request.file:
        check_free(request.file)
    secrets = {each.strip() for each in (*secret_values(SETTINGS, settings), *secrets_in(settings))} - {""}
    try:
        with closing(open_session(settings, invocation)) as session:
            inventory, census = import_vms(session, request.filters, request.owner, secrets)
    except Failure as failure:
        raise failure.without(secrets) from None
    text = inventory_text(inventory, census)
    written = None if invocation.check_mode else request.file
    if written:
        create(written, text)
    for warning in census.warnings:
        invocation.warn(warning)
    if request.file and request.file.suffix not in _SUFFIXES:
        invocation.warn(f"Ansible reads {request.file.name} as an inventory only once its name ends in .yml.")
    sources = variables.get("ansible_inventory_sources") or ()
    lines = _account(inventory, census, written, sources) if written else [text, _instead(inventory, request.file)]
    artifact = {"owner": census.owner, "hosts": list(inventory.hosts), "left_out": list(map(asdict, census.left_out))}
    return ImportOutcome(written is not None, "\n".join(lines), {**artifact, "inventory": text})


def _account(inventory: Imported, census: Census, file: Path, sources: Sequence[str]) -> Iterator[str]:
    yield from (f"Left out {each.guest}: {each.reason}." for each in census.left_out)
    by_remark: dict[str, list[str]] = {}
    for name, host in inventory.hosts.items():
        for remark in host.remarks:
            by_remark.setdefault(remark, []).append(name)
    yield from (f"{', '.join(names)}: {remark}" for remark, names in by_remark.items())
    yield f"\nWrote {_counted(inventory)} to {file}. Next, look at the plan, and then run it with up:"
    yield f"  ansible-playbook {inventory_options(file, sources)} drawbridge.proxmox.plan -e provision_adopt=true\n"


def inventory_options(file: Path, sources: Sequence[str]) -> str:
    """The run's own inventory, which may have the connection settings, and `file` unless that takes it in."""
    here = Path.cwd()
    paths = [Path(each) for each in sources if Path(each).exists()]
    if not any(file.resolve().is_relative_to(each.resolve()) for each in paths):
        paths.append(file)
    shown = (each.relative_to(here) if each.is_relative_to(here) else each for each in paths)
    return shlex.join(word for each in shown for word in ("-i", str(each)))


def _instead(inventory: Imported, file: Path | None) -> str:
    if file:
        return f"A real run would write {_counted(inventory)} to {file}.\n"
    return f"The artifact drawbridge_import has this text: {_counted(inventory)}.\n"


def _counted(inventory: Imported) -> str:
    count = len(inventory.hosts)
    return f"{count} host{'' if count == 1 else 's'} with the owner {inventory.variables['provision_owner']}"
