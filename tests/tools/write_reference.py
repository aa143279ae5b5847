"""Fills the generated parts of docs/reference/ from the option rows and the plugins' documentation.

A part stands between `<!-- generated: FUNCTION ARGUMENT -->` and `<!-- end -->`. The rest of a page is kept.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from tools.markdown import Doc, Markdown, code, table

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core import settings as shared
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.options import documented
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.ssh_settings import SSH_SETTINGS
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.privileges import PRIVILEGES
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import ENTRY
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.host_variables import Role
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._inventory.options import OPTIONS as INVENTORY_OPTIONS

ROOT = Path(__file__).parents[2]
PAGES = sorted(ROOT.glob("docs/reference/*.md"))
KINDS = {"modules": "Module", "connection": "Connection", "inventory": "Inventory plugin", "lookup": "Lookup"}
# Each section of vm.md, by its first option.
VM_SECTIONS = {
    "name": "Identity and state",
    "clone": "Cloning",
    "ostype": "Hardware, tags and notes",
    "disks": "Devices and cloud-init",
    "config": "Any other Proxmox VE setting",
    "restart_if_pending": "Restarts and waiting",
    "create": "Only in a task",
}
_PART = re.compile(r"^(<!-- generated: (\w+) ?(\w*) -->\n).*?^(?=<!-- end -->)", re.DOTALL | re.MULTILINE)
_OURS = "drawbridge.proxmox."
_PLAIN = Markdown()


def _imported(file: Path) -> Any:
    return import_module(f"ansible_collections.{_OURS}" + ".".join(file.relative_to(ROOT).with_suffix("").parts))


@cache
def variable_sets() -> list[Role]:
    """Of the roles and of the playbooks, wherever they are declared."""
    files = sorted(ROOT.glob("plugins/plugin_utils/**/*.py"))
    found = ((file, name) for file in files for name in re.findall(r"(?m)^(\w+) = Role\(", file.read_text()))
    return [getattr(_imported(file), name) for file, name in found]


def _documentation(file: Path) -> Doc:
    """Not from ansible-doc, which adds Ansible's own fragments, and those differ between its releases."""
    plugin = _imported(file)
    doc = yaml.safe_load(plugin.DOCUMENTATION)
    options = doc.get("options", {})
    for fragment in (each for each in doc["extends_documentation_fragment"] if each.startswith(_OURS)):
        module, _dot, part = fragment.removeprefix(_OURS).partition(".")
        texts = _imported(ROOT / "plugins/doc_fragments" / module).ModuleDocFragment
        options = yaml.safe_load(getattr(texts, part.upper() or "DOCUMENTATION"))["options"] | options
    if file.parent.name == "inventory":
        options |= documented(INVENTORY_OPTIONS)  # its fragment hides the types
    settings = {setting.name for setting in shared.SETTINGS}
    own = {name: option for name, option in options.items() if name not in settings}
    returned = yaml.safe_load(getattr(plugin, "RETURN", ""))
    return {**doc, "options": own, "examples": plugin.EXAMPLES.strip(), "returned": returned}


def vm() -> Iterator[str]:
    doc = _documentation(ROOT / "plugins/modules/vm.py")
    yield _PLAIN.bullets(doc["description"])
    sections: list[dict[str, Doc]] = []
    for name, option in doc["options"].items():
        if name in VM_SECTIONS:
            sections.append({})
        sections[-1][name] = option
    for title, options in zip(VM_SECTIONS.values(), sections, strict=True):
        yield from (f"## {title}", _PLAIN.options("Option", options, nested=False))
        for name, option in options.items():
            if "suboptions" in option:
                yield from (f"### {name}", _PLAIN.options("Option", option["suboptions"], parent=name))
    yield from ("## Return values", _PLAIN.returned(doc["returned"]))
    yield from ("## Examples", f"```yaml\n{doc['examples']}\n```")


def plugins() -> Iterator[str]:
    files = (file for kind in KINDS for file in sorted(ROOT.glob(f"plugins/{kind}/[!_]*.py")))
    docs = {file: _documentation(file) for file in files}
    rows = ((_PLAIN.link(file.stem), KINDS[file.parent.name], doc["short_description"]) for file, doc in docs.items())
    yield table(("Name", "Kind", "Purpose"), rows)
    for file, doc in docs.items():
        if file.stem != "vm":
            yield from _plugin(file.stem, KINDS[file.parent.name], doc)


def _plugin(name: str, kind: str, doc: Doc) -> Iterator[str]:
    yield from (f"## {name}", f"{kind} {code(_OURS + name)}: {doc['short_description']}.")
    yield f"```yaml\n{doc['examples']}\n```"
    markdown = Markdown(doc["options"] if kind == "Connection" else {})
    yield markdown.bullets([*doc["description"], *doc.get("notes", ())])
    if ansibles := [each for each in doc["extends_documentation_fragment"] if not each.startswith(_OURS)]:
        yield f"It also takes Ansible's standard options from {' and '.join(map(code, ansibles))}."
    yield markdown.options("Variable" if kind == "Connection" else "Option", doc["options"])
    if doc["returned"]:
        yield markdown.returned(doc["returned"])


def role(name: str) -> Iterator[str]:
    specs = yaml.safe_load((ROOT / "roles" / name / "meta/argument_specs.yml").read_text())
    yield from variables(name)
    yield from ("What the role does:", _PLAIN.bullets(specs["argument_specs"]["main"]["description"]))


def variables(prefix: str) -> Iterator[str]:
    rows = documented(option for each in variable_sets() if each.name == prefix for option in each.options)
    yield _PLAIN.options("Variable", {f"{prefix}_{name}": row for name, row in rows.items()})


def template_keys() -> Iterator[str]:
    yield _PLAIN.options("Key", documented(ENTRY))


def settings(kind: str) -> Iterator[str]:
    rows = []
    for name, option in documented({"api": shared.API_SETTINGS, "ssh": SSH_SETTINGS}[kind]).items():
        names = map(code, (name, shared.variable_name(name), shared.environment_name(name)))
        rows.append(("<br>".join(names), _PLAIN.type_of(option), _PLAIN.meaning(option)))
    yield table(("Option, variable, environment", "Type", "Description"), rows)


def privileges() -> Iterator[str]:
    rows = (
        (code(row.name), row.use and code(row.use), row.purpose[0].upper() + row.purpose[1:])
        for row in PRIVILEGES.values()
    )
    yield table(("Privilege", "In `access_uses`", "Needed to"), rows)


_WRITERS: dict[str, Callable[..., Iterable[str]]] = {
    writer.__name__: writer for writer in (vm, plugins, role, variables, template_keys, settings, privileges)
}


def filled(page: Path) -> str:
    def part(match: re.Match[str]) -> str:
        return "\n\n".join([match[1].strip(), *_WRITERS[match[2]](*match[3].split()), ""])

    return _PART.sub(part, page.read_text())


if __name__ == "__main__":
    for each_page in PAGES:
        each_page.write_text(filled(each_page))
