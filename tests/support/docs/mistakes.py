"""Tells what kind of YAML an example is, and holds it to the rules of that kind."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from ansible.playbook.block import Block as TaskBlock
from ansible.playbook.handler import Handler
from ansible.playbook.play import Play

from support.ansible import COLLECTION
from support.docs.blocks import Block, documents, given_in_commands
from support.docs.options import options_of, options_of_module, wrong_options
from support.docs.variables import wrong_variables, wrong_vm

_PLAY_KEYWORDS = {*Play.fattributes, "import_playbook", "ansible.builtin.import_playbook"}
_TASK_KEYWORDS = {*Handler.fattributes, *TaskBlock.fattributes, "async", "with_items", "with_dict"}
_GROUP = {"hosts", "children", "vars"}
# Files of other tools: requirements.yml, execution-environment.yml and changelog fragments.
_FOREIGN = (
    {"collections", "roles"},
    {"version", "images", "dependencies"},
    {"minor_changes", "bugfixes", "breaking_changes"},
)


def mistakes_in_block(block: Block, context: str) -> list[str]:
    if block.language in ("yaml", "yml"):
        return mistakes_in(block.text, context)
    if not block.language or (block.language == "text" and _is_a_declaration(block.text)):
        return ["the block lacks its language"]
    return [each for given in given_in_commands(block.text) for each in _document(given, context)]


def mistakes_in(text: str, context: str = "") -> list[str]:
    """`context` is the page or the repository around it."""
    try:
        return [each for document in documents(text) for each in _document(document, f"{context}\n{text}")]
    except yaml.YAMLError as error:
        return [str(error)]


def _is_a_declaration(text: str) -> bool:
    return any(line.strip(" -").startswith(("provision_vm:", "provision_vm__", "hosts:")) for line in text.splitlines())


def _document(data: Any, context: str) -> Iterator[str]:
    if isinstance(data, list) and all(isinstance(each, dict) for each in data):
        for each in data:
            is_play = any(key == "hosts" or key.endswith("import_playbook") for key in each)
            yield from _play(each, context) if is_play else _task(each, context)
    elif isinstance(data, dict):
        yield from _mapping(data, context)
    else:
        yield "it is neither variables, an inventory, plays nor tasks"


def _mapping(data: dict[str, Any], context: str) -> Iterator[str]:
    """It may be only a part of a file: some options of a VM or of the inventory plugin, or some hosts."""
    source, plugin = options_of("vms", "inventory"), f"{COLLECTION}.vms"
    if data.get("plugin") == plugin or data.keys() <= source.keys() - options_of("vm").keys():
        yield from wrong_options(source, {"plugin": plugin, **data})
    elif all(re.fullmatch(r"[a-z-]+\d+", name) and isinstance(each, dict) for name, each in data.items()):
        yield from _groups({"all": {"hosts": data}}, context)
    elif "all" in data or any(isinstance(each, dict) and _GROUP & each.keys() for each in data.values()):
        yield from _groups(data, context)
    elif data.keys() <= options_of("vm").keys():
        yield from wrong_vm(data)
    elif not any(data.keys() <= keys for keys in _FOREIGN):
        yield from wrong_variables(data, context)


def _groups(groups: dict[str, Any], context: str) -> Iterator[str]:
    for name, group in ((name, group) for name, group in groups.items() if group is not None):
        if not isinstance(group, dict) or not all(key in _GROUP and isinstance(group[key], dict) for key in group):
            yield f"the group {name} may hold only the mappings hosts, children and vars"
            continue
        for variables in (group.get("vars"), *group.get("hosts", {}).values()):
            yield from wrong_variables(variables or {}, context)
        yield from _groups(group.get("children", {}), context)


def _play(play: dict[str, Any], context: str) -> Iterator[str]:
    yield from (f"{key} is no keyword of a play" for key in play.keys() - _PLAY_KEYWORDS)
    for holder in (play, *(role for role in play.get("roles", ()) if isinstance(role, dict))):
        yield from wrong_variables(holder.get("vars", {}), context)
    for part in ("pre_tasks", "tasks", "post_tasks", "handlers"):
        yield from _document(play.get(part, []), context)


def _task(task: dict[str, Any], context: str) -> Iterator[str]:
    yield from wrong_variables(task.get("vars", {}), context)
    for part in ("block", "rescue", "always"):
        yield from _document(task.get(part, []), context)
    modules = sorted(task.keys() - _TASK_KEYWORDS)
    if len(modules) != ("block" not in task):
        yield f"a task has {modules} beside its keywords"
    elif modules:
        yield from _call(modules[0], task[modules[0]])


def _call(module: str, arguments: Any) -> Iterator[str]:
    options = options_of_module(module)
    if options is None:
        yield f"there is no module {module}"
    elif module == f"{COLLECTION}.vm" and not any(isinstance(each, str) and "=" in each for each in arguments.values()):
        yield from wrong_vm(arguments, in_a_task=True)
    elif not module.endswith(("set_fact", "add_host")):
        yield from wrong_options(options, arguments)
