"""What is wrong with a host's or a group's variables, by the collection's own rows and validators."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from ansible import constants

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core import options as rows
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.validation import plain
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.options import TASK_OPTIONS
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.validation import parse_options
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.host_variables import Role
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.layers import layer_names, merge_layers
from support.ansible import COLLECTION
from support.cloud_init import schema_errors
from support.docs.blocks import documents, is_open
from support.docs.options import documented, options_of, wrong_options
from support.manual import ROOT

_WITHOUT_ROWS = ("confirm", "proxmox_cluster", "proxmox_in_process", "proxmox_vm")
_ANSIBLES = {"ansible_python_interpreter"}.union(*constants.MAGIC_VARIABLE_MAPPING.values())
# A gateway needs an address.
_ADDRESSES = {"ip": "192.0.2.9/24", "ip6": "2001:db8::9/64"}


@cache
def _roles() -> list[Role]:
    """The rows of the playbooks' variables too."""
    files = (file for file in ROOT.glob("plugins/**/*.py") if "= Role(" in file.read_text())
    names = (".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files)
    modules = (import_module(f"ansible_collections.{COLLECTION}.{name}") for name in names)
    return [each for module in modules for each in vars(module).values() if isinstance(each, Role)]


@cache
def _known() -> dict[str, Any]:
    known = {name: {} for name in (*_WITHOUT_ROWS, *_ANSIBLES)}
    known |= {f"proxmox_{name}": {} for name in options_of("snippet_info")}
    for connection in documented("connection").values():
        known |= {var["name"]: {} for option in connection["doc"]["options"].values() for var in option.get("vars", ())}
    # pywinrm's options and the variables of the playbook awx have no rows.
    passed_on = re.findall(r'_winrm_kwargs.get\("(\w+)"', (ROOT / "plugins/connection/winrm.py").read_text())
    known |= {f"ansible_winrm_{name}": {} for name in passed_on}
    known |= {
        name: {} for file in ROOT.glob("playbooks/**/awx.yml") for name in re.findall(r"awx_\w+", file.read_text())
    }
    for role in _roles():
        known |= {role.variable(name): option for name, option in rows.documented(role.options).items()}
    return known


def wrong_variables(variables: dict[str, Any], context: str) -> Iterator[str]:
    """`context` has to account for a variable that is neither ours nor Ansible's."""
    layers, prefixes = layer_names(variables), ("proxmox_", "ansible_", *(role.variable("") for role in _roles()))
    try:
        for name in layers:
            yield from wrong_vm(merge_layers({name: variables[name]}).options) if _is_given(variables[name]) else ()
        for name, entry in variables.get("cloud_templates", {}).items():
            yield from wrong_vm(parse_template(name, entry).vm)
    except Failure as failure:
        yield failure.cause
    for name in variables.keys() - {*layers, "cloud_templates"}:
        if name in _known():
            yield from wrong_options({name: _known()[name]}, {name: variables[name]})
        elif name.startswith(prefixes) or not _is_the_users_own(name, variables[name], context):
            yield f"nothing reads {name}"


def _is_the_users_own(name: str, value: object, context: str) -> bool:
    """Something reads it, the prose names it, or it shows how to query a result."""
    return "query(" in str(value) or bool(re.search(rf"(\{{[{{%]|when:|until:).*\b{name}\b|`{name}`", context))


def wrong_vm(options: dict[str, Any], *, in_a_task: bool = False) -> list[str]:
    """The first validator that objects has the word."""
    also = [option.name for option in TASK_OPTIONS if in_a_task]
    of_the_vm = {name: value for name, value in options.items() if name not in also}
    return (
        list(wrong_options(options_of("vm"), options))
        or [each.cause for each in parse_options({"name": "any", **_settled(plain(of_the_vm))})[1]]
        or list(_wrong_cloud_config(options.get("cloud_init")))
    )


def _is_given(layer: object) -> bool:
    return layer is not None and not (isinstance(layer, str) and is_open(layer))


def _settled(value: Any) -> Any:
    """Without what only a run can work out."""
    if isinstance(value, list):
        return [_settled(each) for each in value if _is_given(each)]
    if not isinstance(value, dict):
        return value
    addresses = {name: address for name, address in _ADDRESSES.items() if "slot" in value and value.get(name)}
    return addresses | {name: _settled(each) for name, each in value.items() if _is_given(each)}


def _wrong_cloud_config(cloud_init: Any) -> Iterator[str]:
    for data in (cloud_init.get(part) for part in ("user_data", "vendor_data") if isinstance(cloud_init, dict)):
        config = documents(data)[0] if isinstance(data, str) and data.startswith("#cloud-config\n") else data
        if isinstance(config, dict) and not {"ignition", "machine"} & config.keys():
            yield from (error for error in schema_errors("cloud-config", config) if "{{" not in error)
