"""The fleet's declarations, parsed as the vm module parses them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._image.module import IMAGE
from .._image.wanted import parse_image
from .._runner import scrubbed, validate
from .._template.declaration import Template, declared_source, entries_of, parse_template
from .._vm.module import VM
from .findings import Findings
from .parser import Parser

# Stands for an image that the run has yet to download.
FUTURE_IMAGE = "future:import/image.qcow2"


@dataclass(frozen=True)
class Declared:
    label: str
    params: Params = field(repr=False)
    builds: Template | None = None  # for a template of the run
    source: str | None = None  # the label of what it clones, if the run declares that too


def parse_fleet(entries: Sequence[Any], templates: Any, findings: Findings) -> list[Declared]:
    """What is cloned comes before its clones. An option that cannot be parsed is left out, or else its VM."""
    findings.ran.add("options")
    parser = _Parser(findings)
    try:
        templates = entries_of(templates)
    except Failure as failure:
        findings.add("options", failure)
        templates = {}
    vms = []
    for position, entry in enumerate(entries, start=1):
        if params := parser.parse(label := _label(entry, position), entry):
            clones = params["clone"] and params["state"] != "absent"
            vms.append(Declared(label, params, None, declared_source(templates, params["clone"]) if clones else None))
    used = dict.fromkeys(vm.source for vm in vms if vm.source)
    built = (parser.parse_template(name, templates[name]) for name in used)
    return [*filter(None, built), *_sources_first(vms)]


def _sources_first(vms: Sequence[Declared]) -> list[Declared]:
    """For VMs that clone another of the fleet."""
    staying = (vm for vm in vms if vm.params["state"] != "absent")
    labels = {str(vm.params[key]).lower(): vm.label for vm in staying for key in ("name", "vmid") if vm.params[key]}
    linked = []
    for vm in vms:
        source = labels.get((vm.params["clone"] or "").strip().lower())
        linked.append(vm if vm.source or source in (None, vm.label) else replace(vm, source=source))
    sources = {vm.source for vm in linked}
    return sorted(linked, key=lambda vm: (vm.label not in sources, vm.source is not None))


def _label(entry: object, position: int) -> str:
    named = entry if isinstance(entry, Mapping) else {}
    return str(named.get("name") or (f"VM {named['vmid']}" if named.get("vmid") else f"entry {position}"))


class _Parser:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._parser = Parser()

    def parse(self, label: str, entry: Any) -> Params | None:
        if not isinstance(entry, Mapping):
            fix = "Give options of drawbridge.proxmox.vm."
            self._findings.add("options", invalid_option("An entry of vms is not a mapping.", fix=fix), label)
            self._findings.skipped.add("vms")
            return None
        params, failures = self._parser.parse(entry)
        for failure in failures:
            self._findings.add("options", scrubbed(VM, entry, failure), label)
            self._findings.skipped.add("vms")
        return params

    def parse_template(self, name: str, entry: object) -> Declared | None:
        image: Params = {}
        try:
            template = parse_template(name, entry)
            parse_image(validate(IMAGE, image := template.image_options()))
        except Failure as failure:
            self._findings.add("options", scrubbed(IMAGE, image, failure), name)
            return None
        params = self.parse(name, template.vm_options(import_from=FUTURE_IMAGE))
        return Declared(name, params, template) if params else None
