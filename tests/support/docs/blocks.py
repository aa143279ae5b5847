"""The pages, and the YAML and the commands on them."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from ansible.parsing.splitter import parse_kv

from support.ansible import COLLECTION
from support.manual import ROOT

PAGES = sorted(
    page for pattern in ("*.md", "docs/**/*.md", "roles/*/README.md", "examples/**/*.md") for page in ROOT.glob(pattern)
)
FILES = sorted(ROOT.glob("examples/**/*.yml"))
_FENCE = re.compile(
    r"(?P<wrong><!-- wrong on purpose -->\s*)?^ *(?P<marks>`{3,})(?P<language>[^`\n]*)\n(?P<text>.*?)^ *(?P=marks)$",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    is_wrong_on_purpose: bool = False


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _value in node.value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{twice[0]} is given twice")
        return super().construct_mapping(node, deep)


_Loader.add_multi_constructor("!", lambda _loader, _tag, _node: "{{ tagged }}")


def blocks_of(page: str) -> Iterator[Block]:
    for fence in _FENCE.finditer(page):
        yield Block(fence["language"], textwrap.dedent(fence["text"]), bool(fence["wrong"]))


def prose_of(page: str) -> str:
    return _FENCE.sub("", page)


def documents(text: str) -> list[Any]:
    return [each for each in yaml.load_all(text, _Loader) if each is not None]


def given_in_commands(text: str) -> Iterator[Any]:
    """Each ad-hoc call of our modules as a task file, and the extra variables as variables."""
    for module, _quote, arguments in re.findall(rf"""-m ({COLLECTION}\.\w+)[^\n]*?[\s\\]+-a (["'])(.*?)\2""", text):
        yield [{module: documents(arguments)[0] if arguments.startswith("{") else parse_kv(arguments)}]
    for line in re.findall(r"\bansible(?:-playbook)? (?:.*\\\n)*.*", text):
        yield from (documents(each)[0] for each in re.findall(r" -e '(\{.*?)'", line))
        yield from ({name: value.strip("'\"") or None} for name, value in re.findall(r" -e ['\"]?(\w+)=(\S*)", line))


def is_open(value: object) -> bool:
    """Whether a part of it is an expression, or left out. It then counts as given and right."""
    return any(sign in str(value) for sign in ("{{", "{%", "...", "$"))
