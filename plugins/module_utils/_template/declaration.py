"""The variable cloud_templates: from its entries to options of the modules image and vm."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .._core.errors import Failure, invalid_option
from .._core.options import Option, Params, refuse_unknown
from .._pve.guest.model import Vm

DEFAULT_OWNER = "drawbridge/templates"

ENTRY = (
    Option("url", "str", "The cloud image, which a node downloads.", required=True, no_log=True),
    Option("checksum", "str", "Checksum of the image."),
    Option("node", "str", "Node of the template."),
    Option("storage", "str", "Storage for the disks of a new template.", default="local-lvm"),
    Option("image_storage", "str", "Storage for the image."),
    Option("image", "dict", "Options of the module image."),
    Option("vm", "dict", "Options of the module vm."),
)
_IMAGE_OPTIONS = {"name", "force", "validate_url_certs", "timeout"}
_NOT_VM_OPTIONS = {"name", "node", "storage", "owner", "state", "adopt", "rename", "clone"}
_TYPES = {"str": (str, "text"), "dict": (Mapping, "a mapping")}
_HARDWARE: Params = {"serial": True, "display": "serial0", "agent": True, "cloud_init": {}}
_SEE = "See ansible-doc -t role drawbridge.proxmox.cloud_template."


@dataclass(frozen=True)
class Template:
    name: str
    owner: str
    url: str = field(repr=False)
    checksum: str | None = None
    node: str | None = None
    storage: str = "local-lvm"
    image_storage: str | None = None
    image: Params = field(default_factory=dict)
    vm: Params = field(default_factory=dict, repr=False)

    @property
    def vmid(self) -> int | None:
        return int(self.vm["vmid"]) if self.vm.get("vmid") is not None else None

    @property
    def fingerprint(self) -> str:
        """Of the image, for the template's mark. A URL's login and query are left out: they expire, and are secret."""
        checksum = (self.checksum or "").strip().lower()
        return ".".join(filter(None, (self._url_digest(), checksum and _digest(checksum))))

    def departures(self, built_from: str) -> list[str]:
        """The keys that no longer say what the template with this fingerprint was built from."""
        (url, _dot, checksum), (old_url, _dot, old_checksum) = (
            each.partition(".") for each in (self.fingerprint, built_from)
        )
        if checksum and checksum == old_checksum:
            return []  # The same image from another mirror.
        return [*(["url"] if url != old_url else []), *(["checksum"] if checksum else [])]

    def stored_url_digests(self, volids: Iterable[str]) -> set[str]:
        """Those in the names of the images that were downloaded for this template."""
        name = re.compile(rf"[^:]+:import/{re.escape(self.name)}-([0-9a-f]{{8}})-")
        return {match[1] for match in map(name.match, volids) if match}

    def image_options(self) -> dict[str, Any]:
        source = {"url": self.url, "checksum": self.checksum, "content": "import"}
        return {"name": self._file_name(), **self.image, **source, "storage": self.image_storage, "node": self.node}

    def vm_options(self, *, import_from: str | None = None, with_disk: bool = True) -> dict[str, Any]:
        """The vm module refuses to import from an image that is not there, so a plan has to do without scsi0."""
        scsi0, *disks = _merged({"slot": "scsi0", "discard": True, "import_from": import_from}, self.vm.get("disks"))
        nics = _merged({"slot": "net0", "bridge": "vmbr0", "ip": "dhcp"}, self.vm.get("nics"))
        own = {"name": self.name, "owner": self.owner, "node": self.node, "storage": self.storage, "state": "template"}
        return {**_HARDWARE, **self.vm, **own, "disks": [scsi0, *disks] if with_disk else disks, "nics": nics}

    def _file_name(self) -> str:
        """Publishers give every build the same file name, so the stored name also tells the template and the URL."""
        try:
            parts = urlsplit(self.url.strip())
        except ValueError:
            return self.name  # The image module says what is wrong with the URL.
        return re.sub(r"[^A-Za-z0-9_.-]", "_", f"{self.name}-{self._url_digest()}-{parts.path.rpartition('/')[2]}")

    def _url_digest(self) -> str:
        parts = urlsplit(self.url.strip())
        return _digest(f"{parts.hostname}{parts.path}")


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
    if not isinstance(entry, Mapping) or not entry.get("url"):
        raise invalid_option(f"{where} has no url.", fix=f"Write it as {name}: {{url: ...}}. Check the indentation.")
    if not owner:
        raise invalid_option("cloud_template_owner is empty.", fix="Give it a name, or leave it at its default.")
    refuse_unknown(ENTRY, entry, f"{where}.")
    given = {key: value for key, value in entry.items() if value is not None}
    for option in ENTRY:
        kind, words = _TYPES[option.type]
        if option.name in given and not isinstance(given[option.name], kind):
            raise _misshapen(f"{where}.{option.name}", words)
    template = Template(name, owner, **given)
    _check_modules_options(template, where)
    return template


def foreign_template(vm: Vm, owner: str) -> Failure:
    return Failure(
        "vm_not_owned",
        f"{vm} on {vm.node} exists, but was not built for {owner}.",
        fix=f"Use another name, or take {vm.name} out of cloud_templates to clone that VM as it is.",
    )


def _check_modules_options(template: Template, where: str) -> None:
    misplaced = [f"vm.{key}" for key in template.vm if key in _NOT_VM_OPTIONS]
    misplaced += [f"image.{key}" for key in template.image if key not in _IMAGE_OPTIONS]
    if misplaced:
        raise invalid_option(f"{where} cannot hold {', '.join(sorted(misplaced))}.", fix=_SEE)
    if template.vm.get("vmid") is not None and not str(template.vm["vmid"]).isdecimal():
        raise _misshapen(f"{where}.vm.vmid", "a number")
    for key in ("disks", "nics"):
        devices = template.vm.get(key) or []
        if not isinstance(devices, list) or not all(isinstance(device, Mapping) for device in devices):
            raise _misshapen(f"{where}.vm.{key}", "a list of mappings")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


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
