"""An imported inventory as YAML, in which every text reads back as the same text. Pure."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import yaml

from ....module_utils._import.inventory import Imported
from ....module_utils._import.reading import Census

_WIDTH = 120
# What is left of a line where a host's options are.
_LONGEST_INLINE = 100
_JINJA = re.compile(r"\{[{%#]|^#jinja2:")
# PyYAML quotes what it would misread itself. Other readers of YAML also misread these.
_LOOKS_TYPED = re.compile(r"[-+.]?\d[\d_]*\.?\d*(e[-+]?\d+)?|0o\d+|[yn]|([0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)
_INTRODUCTION = (
    "Imported from Proxmox VE. What is not declared here is left alone, such as cloud-init passwords.",
    "To mark the VMs as this inventory's, run drawbridge.proxmox.up once with -e provision_adopt=true.",
)


def inventory_text(inventory: Imported, census: Census) -> str:
    left_out = (f"Left out {each.guest}: {each.reason}." for each in census.left_out)
    parts = ["---\n", *_comments([*_INTRODUCTION, *census.warnings, *left_out], 0), "all:\n"]
    parts.append(_block({"vars": inventory.variables}, 1))
    if inventory.groups:
        parts.append("\n  children:")
    for name, group in inventory.groups.items():
        parts += ["\n", _block({name: {"vars": group.variables, "hosts": dict.fromkeys(group.members, ...)}}, 2)]
    parts.append("\n  hosts:")
    for name, host in inventory.hosts.items():
        parts += ["\n", *_comments(host.remarks, 2), _block({name: host.variables}, 2)]
    return "".join(parts)


def _comments(texts: Iterable[str], depth: int) -> Iterator[str]:
    start = "  " * depth + "# "
    for text in texts:
        printable = "".join(character if character.isprintable() else " " for character in text)
        yield textwrap.fill(printable, _WIDTH, initial_indent=start, subsequent_indent=f"{start}  ") + "\n"


def _block(data: Mapping[str, Any], depth: int) -> str:
    return textwrap.indent(_serialized(_node(data, depth)), "  " * depth)


def _serialized(node: yaml.Node) -> str:
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=sys.maxsize))


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Lists are indented, as ansible-lint wants them."""
        super().increase_indent(flow, indentless=False)


def _node(value: Any, depth: int) -> yaml.Node:
    """An ellipsis stands for no value at all."""
    if isinstance(value, Mapping):
        pairs = [(_text(key), _node(each, depth + 1)) for key, each in value.items()]
        return _inline_if_short(yaml.MappingNode("tag:yaml.org,2002:map", pairs), value.values(), depth)
    if isinstance(value, list):
        items = [_node(each, depth + 1) for each in value]
        return _inline_if_short(yaml.SequenceNode("tag:yaml.org,2002:seq", items), value, depth)
    if value is ...:
        return yaml.ScalarNode("tag:yaml.org,2002:null", "")
    return _text(value) if isinstance(value, str) else yaml.representer.SafeRepresenter().represent_data(value)


def _inline_if_short(node: yaml.CollectionNode, values: Iterable[object], depth: int) -> yaml.Node:
    node.flow_style = depth > 3 and all(each is None or isinstance(each, (str, int)) for each in values)
    if node.flow_style and (len(line := _serialized(node)) > _LONGEST_INLINE or "\\n" in line):
        node.flow_style = False
    return node


def _text(text: str) -> yaml.Node:
    style = "|" if "\n" in text else '"' if _LOOKS_TYPED.fullmatch(text) else None
    # Only between double quotes do all of Unicode's line breaks and control characters survive.
    style = style if text.replace("\n", "").isprintable() else '"'
    return yaml.ScalarNode("!unsafe" if _JINJA.search(text) else "tag:yaml.org,2002:str", text, style=style)
