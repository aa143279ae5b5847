"""The options that ansible-doc reports, and what is given for them."""

import json
import re
import subprocess
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import ansible.modules
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from support.ansible import BIN, COLLECTION
from support.docs.blocks import FILES, PAGES, is_open
from support.manual import ROOT

FOLDERS = {"module": "modules", "connection": "connection", "inventory": "inventory", "lookup": "lookup"}
_BUILT_IN = {path.stem for path in Path(ansible.modules.__file__).parent.glob("[!_]*.py")}
_TYPES = {"string": "str", "boolean": "bool", "integer": "int", None: "raw"}


@cache
def documented(kind: str) -> dict[str, Any]:
    """Our own plugins of that kind, or our roles."""
    folder = ROOT / "roles" if kind == "role" else ROOT / "plugins" / FOLDERS[kind]
    names = {f"{COLLECTION}.{path.stem}" for path in folder.glob("[!_]*")}
    found = _ansible_doc(kind, names)
    assert found.keys() == names
    return found


def options_of(name: str, kind: str = "module") -> dict[str, Any]:
    return documented(kind)[f"{COLLECTION}.{name}"]["doc"]["options"]


def options_of_module(name: str) -> dict[str, Any] | None:
    """Of any collection's. None if there is no such module."""
    modules = documented("module") if name.startswith(COLLECTION) else _other_modules()
    found = modules.get(name) or modules.get(f"ansible.builtin.{name}")
    return found and (found["doc"].get("options") or {})


@cache
def _other_modules() -> dict[str, Any]:
    """All that an example may name, since each start of ansible-doc takes a second."""
    files = [*PAGES, *FILES, *ROOT.glob("plugins/*/[!_]*.py"), *ROOT.glob("roles/*/meta/argument_specs.yml")]
    keys = {key for file in files for key in re.findall(r"[-{ ] ([a-z][\w.]*):\s", file.read_text())}
    named = {key for key in keys if key.count(".") == 2 and not key.startswith(COLLECTION)}
    return _ansible_doc("module", named | {f"ansible.builtin.{key}" for key in keys & _BUILT_IN})


def _ansible_doc(kind: str, names: Collection[str]) -> dict[str, Any]:
    argv = [BIN / "ansible-doc", "--json", "-t", kind, *sorted(names)]
    return json.loads(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)


def wrong_options(options: dict[str, Any], given: object) -> Iterator[str]:
    if not isinstance(given, dict):
        return
    names = {alias: name for name, each in options.items() for alias in (name, *each.get("aliases", ()))}
    required = {name for name, each in options.items() if each.get("required")}
    yield from (f"{name} is missing" for name in required - {names.get(each) for each in given})
    for name, value in given.items():
        option = options.get(names.get(name))
        if option is None:
            yield f"{name} is unknown"
        elif inner := option.get("suboptions") or option.get("options"):
            for each in value if isinstance(value, list) else [value]:
                yield from wrong_options(inner, each)
        elif value is not None and not is_open(value):
            spec = {key: option[key] for key in ("elements", "choices") if key in option}
            spec["type"] = _TYPES.get(option.get("type"), option.get("type"))
            yield from ArgumentSpecValidator({name: spec}).validate({name: value}).error_messages
