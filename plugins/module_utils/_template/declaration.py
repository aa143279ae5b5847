"""The variable cloud_templates: from its entries to options of the modules image and vm."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Failure, invalid_option
from .._core.options import Option, Params, refuse_unknown
from .._pve.guest.model import Vm
from .._vm.dotted import without_fields_of
from .cloud_image import CloudImage
from .origin import Origin
from .windows.installer import FINGERPRINT, Installer
from .windows.options import WINDOWS, parse_installer

DEFAULT_OWNER = "drawbridge/templates"

ENTRY = (
    Option(
        "url", "str", "The URL of the cloud image, which a node downloads. Give either this or C(windows).", no_log=True
    ),
    Option(
        "checksum",
        "str",
        "The checksum of the image, such as V(sha256:<hex>). An image that is already stored is checked too.",
    ),
    Option("windows", "dict", "Installs Windows from its ISO, instead of using a cloud image.", options=WINDOWS),
    Option(
        "node",
        "str",
        "The node that holds the template. The default is the first node that has the storage for the image.",
    ),
    Option(
        "nodes", "list", "Instead of C(node), a list of nodes that each get a copy of the template.", elements="str"
    ),
    Option("storage", "str", "The storage for the disks of a new template.", default="local-lvm"),
    Option(
        "image_storage",
        "str",
        "The storage for the downloaded image or ISOs. The default is V(local), or else the first storage that "
        "allows such content.",
    ),
    Option(
        "image",
        "dict",
        "The options C(name), C(force), C(validate_url_certs) and C(timeout) of M(drawbridge.proxmox.image).",
    ),
    Option(
        "vm",
        "dict",
        "Options of M(drawbridge.proxmox.vm) for the template, except C(name), C(node), C(storage), C(owner), "
        "C(state), C(adopt), C(rename) and C(clone).",
    ),
)
_IMAGE_OPTIONS = {"name", "force", "validate_url_certs", "timeout"}
_NOT_VM_OPTIONS = {"name", "node", "storage", "owner", "state", "adopt", "rename", "clone"}
_TYPES = {"str": (str, "text"), "dict": (Mapping, "a mapping"), "list": (list, "a list")}
_SEE = "See ansible-doc -t role drawbridge.proxmox.cloud_template."


@dataclass(frozen=True)
class Template:
    name: str
    owner: str
    source: CloudImage | Installer
    node: str | None = None
    storage: str = "local-lvm"
    image_storage: str | None = None
    image: Params = field(default_factory=dict)
    vm: Params = field(default_factory=dict, repr=False)
    nodes: Sequence[str] = ()
    is_a_copy: bool = False  # then its name is its own only on its node

    @property
    def vmid(self) -> int | None:
        return int(self.vm["vmid"]) if self.vm.get("vmid") is not None else None

    @property
    def fingerprint(self) -> str:
        """Of what it is built from, for its mark."""
        return self.source.fingerprint

    def departures(self, built_from: str) -> list[str]:
        """The keys that no longer say what the template with this fingerprint was built from."""
        if isinstance(self.source, Installer) != built_from.startswith(FINGERPRINT):
            return ["windows"]
        return self.source.departures(built_from)

    def downloads(self) -> dict[str, dict[str, Any]]:
        """Options of the module image, by the key that has the URL."""
        place = {"content": self.source.content, "storage": self.image_storage, "node": self.node}
        return {key: {**each, **self.image, **place} for key, each in self.source.downloads().items()}

    def vm_options(self, *, import_from: str | None = None, with_disk: bool = True) -> dict[str, Any]:
        """The vm module refuses to import from an image that is not there, so a plan has to do without scsi0."""
        hardware = self.source.hardware(self.vm)
        scsi0, *disks = _merged({**hardware["disks"][0], "import_from": import_from}, self.vm.get("disks"))
        nics = _merged(hardware["nics"][0], self.vm.get("nics"))
        own = {"name": self.name, "owner": self.owner, "node": self.node, "storage": self.storage, "state": "template"}
        options = {**self.vm, **hardware, **own, "disks": [scsi0, *disks] if with_disk else disks, "nics": nics}
        return options if with_disk else without_fields_of(options, lambda key: key == "scsi0")

    def options_of_built(self, vm: Vm, outdated: Collection[str]) -> dict[str, Any]:
        """The system on its disk would not boot on the hardware of another, so such a template stays as it is."""
        is_another = any(key in outdated for key in ("windows", "windows.release", "vm.firmware"))
        options = {"name": self.name, "owner": self.owner, "state": "template"} if is_another else self.vm_options()
        return {**options, "vmid": vm.vmid}


def entries_of(declared: object) -> dict[str, Any]:
    if declared is not None and not isinstance(declared, Mapping):
        raise invalid_option(
            "cloud_templates is not a mapping.", fix="Key it by the template's name, as in {debian-13: {url: ...}}."
        )
    return {str(name): entry for name, entry in (declared or {}).items()}


def declared_source(declared: object, clone: object) -> str | None:
    """The name of the entry that a VM's `clone` means, by name or by id."""
    entries, wanted = entries_of(declared), str(clone).strip()
    by_id = (name for name, entry in entries.items() if wanted.isdecimal() and _vmid(entry) == wanted)
    by_name = (name for name in entries if name.lower() == wanted.lower())
    return next(by_id, wanted if wanted in entries else next(by_name, None))


def parse_template(name: str, entry: object, owner: str = DEFAULT_OWNER) -> Template:
    where = f"cloud_templates.{name}"
    if not isinstance(entry, Mapping) or not (entry.get("url") or entry.get("windows")):
        raise invalid_option(
            f"{where} has no url, and no windows.",
            fix=f"Write it as {name}: {{url: ...}} or {name}: {{windows: {{...}}}}. Check the indentation.",
        )
    if not owner:
        raise invalid_option("cloud_template_owner is empty.", fix="Give it a name, or leave it at its default.")
    given = {key: value for key, value in entry.items() if value is not None}
    for option in ENTRY:
        kind, words = _TYPES[option.type]
        if option.name in given and not isinstance(given[option.name], kind):
            raise _misshapen(f"{where}.{option.name}", words)
    refuse_unknown(ENTRY, entry, f"{where}.")
    _check_modules_options(given.get("vm", {}), given.get("image", {}), where)
    _check_nodes(given, where)
    rest = {key: value for key, value in given.items() if key not in ("url", "checksum", "windows")}
    return Template(name, owner, _source(name, given), **rest)


def foreign_template(vm: Vm, owner: str) -> Failure:
    return Failure(
        "vm_not_owned",
        f"{vm} on {vm.node} exists, but was not built from cloud_templates (for the owner {owner}).",
        fix=f"To clone it as it is, take {vm.name} out of cloud_templates. To build a new one, use another name.",
    )


def _source(name: str, given: Params) -> CloudImage | Installer:
    if "windows" not in given:
        return CloudImage(name, Origin(given["url"], given.get("checksum")))
    misplaced = [key for key in ("url", "checksum") if key in given]
    if misplaced := [*misplaced, *(["image.name"] if "name" in given.get("image", {}) else [])]:
        raise invalid_option(
            f"cloud_templates.{name} cannot hold {' and '.join(misplaced)} beside windows.",
            fix="Give the installer as windows.iso, and its checksum as windows.iso_checksum.",
        )
    return parse_installer(given["windows"], given.get("vm", {}), f"cloud_templates.{name}")


def _check_modules_options(vm: Params, image: Params, where: str) -> None:
    misplaced = [f"vm.{key}" for key in vm if key in _NOT_VM_OPTIONS]
    misplaced += [f"image.{key}" for key in image if key not in _IMAGE_OPTIONS]
    if misplaced:
        raise invalid_option(f"{where} cannot hold {', '.join(sorted(misplaced))}.", fix=_SEE)
    if vm.get("vmid") is not None and not str(vm["vmid"]).isdecimal():
        raise _misshapen(f"{where}.vm.vmid", "a number")
    for key in ("disks", "nics"):
        devices = vm.get(key) or []
        if not isinstance(devices, list) or not all(isinstance(device, Mapping) for device in devices):
            raise _misshapen(f"{where}.vm.{key}", "a list of mappings")
    for key, kind in (("cpu", Mapping), ("config", Mapping), ("unset", list)):
        if vm.get(key) is not None and not (isinstance(vm[key], kind) and all(isinstance(k, str) for k in vm[key])):
            raise _misshapen(f"{where}.vm.{key}", "a list of keys" if kind is list else "a mapping")


def _check_nodes(given: Params, where: str) -> None:
    if "nodes" not in given:
        return
    if not given["nodes"] or not all(node and isinstance(node, str) for node in given["nodes"]):
        raise _misshapen(f"{where}.nodes", "a list of the names of nodes")
    for key, value in (("node", given.get("node")), ("vm.vmid", given.get("vm", {}).get("vmid"))):
        if value is not None:
            cause = f"{where} cannot hold {key} beside nodes, since each copy has its own."
            raise invalid_option(cause, fix=f"Leave {key} out.")


def _misshapen(where: str, words: str) -> Failure:
    return invalid_option(f"{where} is not {words}.", fix=_SEE)


def _vmid(entry: object) -> str | None:
    vm = entry.get("vm") if isinstance(entry, Mapping) else None
    return str(vm.get("vmid")) if isinstance(vm, Mapping) else None


def _merged(first: Params, devices: list[Params] | None) -> list[Params]:
    """The built-in device with what is declared for its slot laid over it, then the other devices."""
    same = [device for device in devices or () if device.get("slot") == first["slot"]]
    others = [device for device in devices or () if device.get("slot") != first["slot"]]
    return [{**first, **(same[0] if same else {})}, *same[1:], *others]
