"""Every example in the docs is held to the options that ansible-doc reports, and every link to its target."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.parsing.splitter import parse_kv

from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from support.ansible import BIN, COLLECTION

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")])
KINDS = {"module": "modules", "connection": "connection", "inventory": "inventory", "lookup": "lookup"}
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
# Variables that no argument spec lists. Those of provision are checked as options of the vm module.
UNLISTED = {"provision_vm", "provision_machine", "proxmox_cluster", "proxmox_in_process", "proxmox_vm"}


class Loader(yaml.SafeLoader):
    pass


Loader.add_multi_constructor("!", lambda _loader, _tag, _node: "{{ tagged }}")


@cache
def documented(kind):
    folder = ROOT / "roles" if kind == "role" else ROOT / "plugins" / KINDS[kind]
    names = sorted({f"{COLLECTION}.{path.stem}" for path in folder.glob("[!_]*")})
    argv = [BIN / "ansible-doc", "--json", "-t", kind, *names]
    found = json.loads(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)
    assert sorted(found) == names
    return found


@cache
def variables():
    entry_points = [each for role in documented("role").values() for each in role["entry_points"].values()]
    known = {name: option for each in entry_points for name, option in each.get("options", {}).items()}
    for connection in documented("connection").values():
        known |= {var["name"]: {} for option in connection["doc"]["options"].values() for var in option.get("vars", ())}
    return known | {f"proxmox_{name}": {} for name in options_of("snippet_info")}


def options_of(name, kind="module"):
    return documented(kind)[f"{COLLECTION}.{name}"]["doc"]["options"]


def wrong_options(options, given):
    """A templated value counts as given and right."""
    if not isinstance(given, dict):
        return
    yield from (f"{name} is missing" for name, each in options.items() if each.get("required") and name not in given)
    for name, value in given.items():
        option = options.get(name)
        if option is None:
            yield f"{name} is unknown"
        elif inner := option.get("suboptions") or option.get("options"):
            for each in value if isinstance(value, list) else [value]:
                yield from wrong_options(inner, each)
        elif "{{" not in str(value):
            spec = {key: option[key] for key in ("type", "elements", "choices") if key in option}
            spec["type"] = {"string": "str", "boolean": "bool", "integer": "int"}.get(kind := spec.get("type"), kind)
            yield from (
                ArgumentSpecValidator({name: {**spec, "type": spec["type"] or "raw"}})
                .validate({name: value})
                .error_messages
            )


def mistakes(data):
    if isinstance(data, list):
        for each in data:
            yield from mistakes(each)
    if not isinstance(data, dict):
        return
    if data.get("plugin") == f"{COLLECTION}.vms":
        yield from wrong_options(options_of("vms", "inventory"), data)
        return
    for key, value in data.items():
        name = str(key)
        if name.startswith(f"{COLLECTION}."):
            yield from wrong_options(options_of(name.rpartition(".")[2]), value)
        elif name.partition("__")[0] == "provision_vm":
            yield from wrong_options(options_of("vm"), value)
        elif name == "cloud_templates":
            for template in map(parse_template, value, value.values()):
                yield from wrong_options(options_of("vm"), template.vm)
        elif name.startswith(("proxmox_", *(f"{role}_" for role in ROLES))) and name not in UNLISTED:
            yield from wrong_options({name: variables()[name]} if name in variables() else {}, {name: value})
        else:
            yield from mistakes(value)


def examples_in(text):
    for block in re.findall(r"^ *```ya?ml\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE):
        yield from yaml.load_all(block, Loader)
    for module, arguments in re.findall(rf'-m ({COLLECTION}\.\w+)[\s\\]+-a "(.*?)"', text):
        yield {module: parse_kv(arguments)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_and_links(page):
    text = page.read_text()
    assert list(mistakes(list(examples_in(text)))) == []
    things = {path.stem for path in [*ROOT.glob("plugins/*/*"), *ROOT.glob("playbooks/*"), *ROOT.glob("roles/*")]}
    assert set(re.findall(rf"(?<!group/){COLLECTION}\.(\w+)", text)) - things == set()
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def anchors(page):
    text = page.read_text()
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings} | set(
        re.findall(r'<a id="(\w+)">', text)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_examples_of_every_plugin(kind):
    for name, page in documented(kind).items():
        examples = list(yaml.load_all(page["examples"], Loader))
        assert any(examples), name
        assert list(mistakes(examples)) == [], name


def test_the_examples_of_every_role():
    for name, role in documented("role").items():
        examples = yaml.load(role["entry_points"]["main"].get("examples", ""), Loader)
        assert examples, name
        assert list(mistakes(examples)) == [], name


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/**/*.yml")), ids=lambda file: str(file.relative_to(ROOT)))
def test_a_shipped_example(file):
    assert list(mistakes(list(yaml.load_all(file.read_text(), Loader)))) == []


@pytest.mark.parametrize(
    "wrong",
    [
        {f"{COLLECTION}.vm": {"memroy": "2G"}},
        {f"{COLLECTION}.vm": {"state": "on"}},
        {"vars": {"provision_vm": {"disks": [{"size": "2G"}]}}},
        {"vars": {"domain_join_domian": "corp.example.com"}},
        {"vars": {"proxmox_bastian": "ops@a"}},
        {"plugin": f"{COLLECTION}.vms", "filters": {"tag": "a"}},
    ],
)
def test_a_wrong_example_is_noticed(wrong):
    assert len(list(mistakes([wrong]))) == 1
