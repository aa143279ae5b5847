"""Ansible's plugin documentation as Markdown that reads well on a git host, and as plain text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from antsibull_docs_parser import dom
from antsibull_docs_parser.parser import Context, parse

Doc = Mapping[str, Any]

_TYPES = {"str": "string", "int": "integer", "bool": "boolean", "float": "number", "dict": "mapping", "raw": "any"}


def code(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value).replace(chr(34), '')}`"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty in every row."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    cells = ([cell.replace("|", r"\|") for cell in row] for row in zip(*columns, strict=True))
    first, *rest = ("|" + "".join(f" {cell} |" if cell else " |" for cell in row) for row in cells)
    return "\n".join([first, "|---" * len(columns) + "|", *rest])


def _flattened(entries: Mapping[str, Doc], inner: str, parent: str) -> Iterator[tuple[str, Doc]]:
    for name, entry in entries.items():
        dotted = f"{parent}.{name}" if parent else name
        yield dotted, entry
        yield from _flattened(entry.get(inner, {}), inner, dotted)


def _variables(option: Doc) -> list[str]:
    return [each["name"] for each in option.get("vars", ()) if each["name"] != "inventory_hostname"]


@dataclass(frozen=True)
class Markdown:
    # A connection's options, which users know by their variables.
    connection: Mapping[str, Doc] = field(default_factory=dict)

    def options(self, title: str, options: Mapping[str, Doc], *, parent: str = "", nested: bool = True) -> str:
        rows = []
        for name, option in _flattened(options, "suboptions" if nested else "", parent):
            names = "<br>".join(map(code, _variables(option) if self.connection else [name]))
            below = f" See [{name}](#{name})." if not nested and "suboptions" in option else ""
            rows.append((names, self.type_of(option), self.meaning(option) + below))
        return table((title, "Type and default", "Description"), rows)

    def returned(self, values: Mapping[str, Doc]) -> str:
        rows = []
        for name, value in _flattened(values, "contains", ""):
            when = value.get("returned", "success")
            notes = [f"Returned {'on ' * (when == 'failure')}{self._text(when)}."] * (when not in ("success", "always"))
            notes += [f"Example: {code(value['sample'])}"] if "sample" in value else []
            rows.append((code(name), self.type_of(value), " ".join([self.meaning(value), *notes])))
        return table(("Return value", "Type", "Description"), rows)

    def type_of(self, option: Doc) -> str:
        kind, elements = (_TYPES.get(name, name) for name in map(str, (option["type"], option.get("elements", ""))))
        lines = [kind if elements in ("", "any") else f"{kind} of {elements}s"]
        if option.get("required"):
            lines.append("**required**")
        elif option.get("default") not in (None, ""):
            lines.append(code(option["default"]))
        return "<br>".join(lines)

    def meaning(self, option: Doc) -> str:
        paragraphs = self._paragraphs(option["description"])
        choices = list(map(code, option.get("choices", ())))
        if not all(choice in "".join(paragraphs) for choice in choices):
            paragraphs.append(f"Choices: {', '.join(choices)}.")
        sources = [code(each["name"]) for each in option.get("env", ())]
        sources += dict.fromkeys(f"{code(each['key'])} in ansible.cfg" for each in option.get("ini", ()))
        return "<br>".join([*paragraphs, f"Also read from {' or '.join(sources)}."] if sources else paragraphs)

    def bullets(self, description: list[str]) -> str:
        return "\n".join(f"- {paragraph}" for paragraph in self._paragraphs(description))

    def link(self, name: str) -> str:
        return f"[{code(name)}]({'vm.md' if name == 'vm' else f'plugins.md#{name}'})"

    def _paragraphs(self, description: str | list[str]) -> list[str]:
        return list(map(self._text, [description] if isinstance(description, str) else description))

    def _text(self, markup: str) -> str:
        [parts] = parse(markup, Context(), errors="exception")
        return "".join(map(self._part, parts))

    def _part(self, part: dom.AnyPart) -> str:
        match part:
            case dom.TextPart(text=text):
                return re.sub(r"\bdocs/([\w/-]+\.md)", r"[\g<0>](../\1)", re.sub(r"[*<\\\[`]", r"\\\g<0>", text))
            case dom.BoldPart(text=text):
                return f"**{text}**"
            case dom.CodePart(text=text) | dom.OptionValuePart(value=text) | dom.EnvVariablePart(name=text):
                return code(text)
            case dom.OptionNamePart(link=path, value=value) | dom.ReturnValuePart(link=path, value=value):
                name = ".".join(path)
                if self.connection:
                    name = next(iter(_variables(self.connection.get(name, {}))), f"proxmox_{name}")
                return code(name if value is None else f"{name}={value}")
            case dom.ModulePart(fqcn=name) | dom.PluginPart(plugin=dom.PluginIdentifier(fqcn=name)):
                return self.link(name.rpartition(".")[2]) if name.startswith("drawbridge.") else code(name)
        raise ValueError(f"The reference cannot render {part.source or part}.")
