"""Rules of the code base that no linter knows."""

import ast
import re
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.libraries import KERBEROS

ROOT = Path(__file__).parents[2]
PLUGINS = ROOT / "plugins"
SOURCES = sorted(PLUGINS.rglob("*.py"))
# Imports point down this list. What shares a line may not import its neighbours there.
LAYERS = [
    "modules action connection inventory lookup doc_fragments",
    "plugin_utils/_reach",
    "plugin_utils/_play",
    "plugin_utils/_windows/bootstrap plugin_utils/_windows/domain",
    "plugin_utils/_windows/winrm",
    "plugin_utils/_windows",
    "plugin_utils/_agent plugin_utils/_inventory",
    "plugin_utils/_controller",
    "module_utils/_fleet module_utils/_scout",
    "module_utils/_template module_utils/_import module_utils/_roll",
    " ".join(f"module_utils/_{name}" for name in ("vm", "vm_info", "image", "snapshot", "snippet", "access")),
    "module_utils/_runner",
    "module_utils/_pve",
    "module_utils/_ssh",
    "module_utils/_ssh/broker",
    "module_utils/_ssh/shared",
    "module_utils/_core",
]
DEPTHS = {package: depth for depth, line in enumerate(LAYERS) for package in line.split()}


def imports(source):
    """The files of the collection that one imports, also inside functions."""
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = source.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for path in [base / each.name for each in node.names] if base.is_dir() else [base]:
                yield path.with_suffix(".py")


def package_of(source):
    path = f"{source.relative_to(PLUGINS).with_suffix('')}/"
    return max((package for package in DEPTHS if path.startswith(f"{package}/")), key=len)


def test_imports_point_down_the_layers():
    def allowed(importer, imported):
        return DEPTHS[imported] > DEPTHS[importer] or (importer == imported and DEPTHS[imported] > 0)

    pairs = ((source, target) for source in SOURCES for target in imports(source))
    assert [pair for pair in pairs if not allowed(*map(package_of, pair))] == []


def test_imports_form_no_circle():
    graph = {source: set(imports(source)) for source in SOURCES}
    assert set(TopologicalSorter(graph).static_order()) == set(SOURCES)


def test_one_name_means_one_class():
    library = (source for source in SOURCES if DEPTHS[package_of(source)])
    names = Counter(name for source in library for name in re.findall(r"(?m)^class ([A-Z]\w*)", source.read_text()))
    assert [name for name, count in names.items() if count > 1] == []


def codes(source):
    """A failure is made by a call with a code, a cause and the keyword `fix`."""
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.Call) and len(node.args) > 1 and any(each.arg == "fix" for each in node.keywords):
            yield from (each.value for each in node.args[:1] if isinstance(each, ast.Constant))


def test_every_error_code_is_documented_and_every_documented_code_exists():
    documented = set(re.findall(r'^\| <a id="(\w+)"></a>`\1` \|', (ROOT / "docs/errors.md").read_text(), re.MULTILINE))
    text = "".join(path.read_text() for path in PLUGINS.rglob("*.p[ys]*") if path.suffix in (".py", ".ps1"))
    raised = {code for source in SOURCES for code in codes(source)}
    assert len(raised) > 50
    assert raised - documented == set()
    assert {code for code in documented if not re.search(f"[\"']{code}[\"']", text)} == set()


def test_the_version_and_the_requirements_agree_between_their_files():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]
    libraries = [name for name in project["dependencies"] if not name.startswith("ansible-core")]
    assert (ROOT / "requirements.txt").read_text().split() == libraries
    image = yaml.safe_load((ROOT / "execution-environment.yml").read_text())["dependencies"]
    enforced = [package + bounds for package, (_module, bounds) in KERBEROS.items()]
    assert image["python"] == project["optional-dependencies"]["kerberos"] == enforced


@pytest.mark.parametrize("module", [path.stem for path in sorted((PLUGINS / "action").glob("[!_]*.py"))])
def test_every_api_module_is_in_the_action_group(module):
    assert module in yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["proxmox"]
