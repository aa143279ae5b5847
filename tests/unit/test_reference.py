"""The reference is up to date, and lacks nothing that a user can run or set."""

import re

import pytest
from tools.markdown import Markdown
from tools.write_reference import PAGES, ROOT, filled, variable_sets

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.privileges import _ROOT_ONLY

REFERENCE = "".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_generated_parts_are_those_of_the_rows(page):
    assert page.read_text() == filled(page), "Run: make specs"


def test_every_playbook_has_a_section():
    sections = re.findall(r"(?m)^## (\w+)$", (ROOT / "docs/reference/playbooks.md").read_text())
    assert sorted(sections) == sorted(file.stem for file in ROOT.glob("playbooks/*.yml"))


def test_every_variable_is_there():
    """Also those without a row, which the code reads by name."""
    code = "".join(file.read_text() for file in ROOT.glob("plugins/**/*.py"))
    prefixes = "|".join(["proxmox", "ansible_winrm", "cloud", *(each.name for each in variable_sets())])
    names = set(re.findall(rf'(?:variables\.get\(|variables\[|_VARIABLE = )"((?:{prefixes})_\w+)"', code))
    names |= set(re.findall(r"\bansible_winrm_\w+", code))
    names |= {each.variable(row.name) for each in variable_sets() for row in each.options}
    assert {"proxmox_in_process", "proxmox_cluster", "ansible_winrm_proxy", "prune_limit", "plan_digest"} <= names
    assert {name for name in names if f"`{name}`" not in REFERENCE} == set()


def test_the_keys_that_only_root_may_set():
    section = (ROOT / "docs/reference/privileges.md").read_text().partition("## What only root@pam may do")[2]
    assert set(re.findall(r"`(.+?)`", section)) == _ROOT_ONLY


@pytest.mark.parametrize(
    ("option", "row"),
    [
        ({"description": "V(a|b) or <c>*"}, r"| `x` | string | `a\|b` or \<c>\* |"),
        ({"description": ["O(d[].e=1)", "B(F)"], "default": False}, "| `x` | string<br>`false` | `d.e=1`<br>**F** |"),
        ({"description": "V(a)", "choices": ["a", "b"]}, "| `x` | string | `a`<br>Choices: `a`, `b`. |"),
        ({"description": "P(drawbridge.proxmox.ssh#connection)"}, "| `x` | string | [`ssh`](plugins.md#ssh) |"),
    ],
)
def test_an_option_as_a_row(option, row):
    assert Markdown().options("Option", {"x": {"type": "str", **option}}).splitlines()[2] == row
