"""Which option someone meant who wrote one that does not exist. Options go by their paths, such as cpu.cores."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from .foreign_names import FOREIGN_NAMES, PROXMOX_FIELDS, PROXMOX_KEYS
from .spelling import nearest, squeezed

_VARIABLE = re.compile(r"(ansible|provision|proxmox|domain_join|domain_controller|windows_bootstrap|roll)_\w+")


class Row(Protocol):
    """What a hint needs of an Option."""

    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def choices(self) -> Sequence[str]: ...
    @property
    def options(self) -> Sequence[Row]: ...
    @property
    def stored_as(self) -> str: ...


def rows_by_path(options: Iterable[Row], parent: str = "") -> dict[str, Row]:
    rows = {parent + option.name: option for option in options}
    for path, row in list(rows.items()):
        rows |= rows_by_path(row.options, f"{path}.")
    return rows


def meant(rows: Mapping[str, Row], place: str, name: str, value: object = None) -> list[str]:
    """`place` is the path of the option that `name` was written in, or empty. Several if they are as likely."""
    paths = list(dict.fromkeys(next(filter(None, _guesses(rows, place, name, value)), ())))
    return [path for path in paths if path not in rows or _may_take(rows[path], value)] or paths


def advice(rows: Mapping[str, Row], place: str, name: str, value: object, prefix: str) -> str:
    """The fix for an unknown option. `prefix` is what the `rows` are in, such as a variable."""
    paths = meant(rows, place, name, value)
    if not paths and "clone" in rows and _VARIABLE.fullmatch(name):
        return "That is a variable, not an option. Put it beside provision_vm, and check the indentation."
    if not paths:
        names = sorted(row.name for path, row in rows.items() if _parent(path) == place)
        return f"Use one of: {', '.join(names)}."
    question = f"Did you mean {' or '.join(prefix + path for path in paths)}?"
    if len(paths) > 1 or _parent(paths[0]) == place:
        return question
    if not _parent(paths[0]):
        return f"{question} It belongs beside {prefix}{place}, not in it. Check the indentation."
    outer, _dot, inner = paths[0].partition(".")
    if rows[outer].type == "list":
        written, typed = f"[{{slot: SLOT, {inner}: VALUE}}]", f"slot=SLOT,{inner}=VALUE"
    else:
        written, typed = f"{{{inner}: VALUE}}", f"{inner}=VALUE"
    on_a_command_line = "" if prefix else f", or on a command line as {outer}={typed}"
    return f"{question} Write it as {outer}: {written}{on_a_command_line}."


def is_proxmox_key(name: str) -> bool:
    return name in PROXMOX_KEYS or _numbered(name) in PROXMOX_KEYS


def _guesses(rows: Mapping[str, Row], place: str, name: str, value: object) -> Iterator[list[str]]:
    """From the surest kind of guess to the least sure."""
    beside = {row.name: path for path, row in rows.items() if _parent(path) == place}
    # Indentation moves an option in or out. A name from a sibling, such as cpu's type in a disk, means something else.
    around = {path: row.name for path, row in rows.items() if bool(_parent(path)) != bool(place)}
    own, others = _foreign(rows, place)
    spellings = {squeezed(name), squeezed(_numbered(name))}
    yield [path for each, path in beside.items() if squeezed(each) == squeezed(name)]
    called_so = [path for each, path in own if squeezed(each) in spellings]
    moved = [path for path, each in around.items() if squeezed(name) in (squeezed(each), squeezed(path))]
    yield called_so if place else called_so + moved
    yield _in_config(rows, place, name) if place else []
    yield moved
    yield [path for each, path in others if squeezed(each) in spellings]
    yield _in_config(rows, place, name)
    outer, dot, inner = name.partition(".")
    if dot and not place and outer in rows:
        yield meant(rows, outer, inner, value)
    # A short word is a slip away from too many, such as mode from a NIC's model.
    afar = [*((each, path) for path, each in around.items()), *others] if len(name) > 4 else []
    for candidates in (list(beside.items()), own, afar):
        near = nearest(name, [each for each, _path in candidates if "#" not in each])
        yield [path for each, path in candidates if each in near]
    taking = [path for path in beside.values() if isinstance(value, str) and value in rows[path].choices]
    yield taking if len(taking) == 1 else []


def _foreign(rows: Mapping[str, Row], place: str) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Other tools' names, each with our option: those that are made for this place, and those from any other."""
    stored = ((row.stored_as, path) for path, row in rows.items() if row.stored_as)
    # These two have no rows for what they hold.
    has = {path: path.partition(".")[0] if path.startswith(("config.", "vm.")) else path for path in FOREIGN_NAMES}
    listed = ((each, path) for path, names in FOREIGN_NAMES.items() if has[path] in rows for each in names.split())
    own, others = [], []
    for written, path in (*stored, *listed):
        where, dot, name = written.rpartition(".")
        if (where or _parent(path)) == place:
            own.append((name, path))
        elif not dot and _parent(path):
            others.append((name, path))
    return own, others


def _in_config(rows: Mapping[str, Row], place: str, name: str) -> list[str]:
    if "config" not in rows or rows["config"].type != "dict":
        return []
    if place:
        key = "SLOT" if rows[place].type == "list" else place
        return [f"config.{key}.{each}" for each in PROXMOX_FIELDS.get(place, ()) if squeezed(each) == squeezed(name)]
    key, dot, field = name.partition(".")
    is_a_field = key not in rows or field in PROXMOX_FIELDS.get(key, ()) or not rows[key].options
    return [f"config.{name}"] if is_proxmox_key(key) and (is_a_field or not dot) else []


def _may_take(row: Row, value: object) -> bool:
    """Enough to tell `template: debian-13`, a clone, from `template: true`, a state."""
    if isinstance(value, bool):
        return row.type == "bool" or bool(row.choices)
    return not (isinstance(value, str) and row.choices) or value in row.choices


def _parent(path: str) -> str:
    return path.rpartition(".")[0]


def _numbered(name: str) -> str:
    return re.sub(r"\d+$", "#", name)
