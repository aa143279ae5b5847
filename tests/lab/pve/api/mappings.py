"""Mappings, which give a PCI or USB device one name on several nodes. The devices themselves are not checked."""

import hashlib

from ..errors import ApiError
from ..request import Request
from ..routes import needs, route
from ..schema.fields import FLAG, NODE, Fields, each, integer, required, text
from .listings import Entry, shuffled

_DEVICE_ID = r"[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}"
_PCI_PATH = r"[a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?"
_NOTES = {"description": text(maxLength=4096)}
_ON_A_NODE = {**_NOTES, "id": required(text(pattern=_DEVICE_ID)), "node": required(NODE)}
_PCI = {
    "path": required(text(pattern=rf"{_PCI_PATH}(;{_PCI_PATH})*")),
    "iommugroup": integer(),
    "subsystem-id": text(pattern=_DEVICE_ID),
}
_USB = {"path": text(pattern=r"\d+-\d+(\.\d+)*")}
_FLAGS = each("mdev live-migration-capable", FLAG)


def _fields(device: Fields, **rules: int) -> Fields:
    entries = {"type": "array", "items": required(text(_ON_A_NODE | device)), **rules}
    return {**_NOTES, "id": required(text("pve-configid")), "map": entries}


@route("GET", "/cluster/mapping/pci", fields={"check-node": NODE})
def pci_mappings(request: Request) -> list[Entry]:
    return _listed(request, "pci", "checks")


@route("GET", "/cluster/mapping/usb", fields={"check-node": NODE})
def usb_mappings(request: Request) -> list[Entry]:
    return _listed(request, "usb", "errors")


@route("POST", "/cluster/mapping/pci", needs("/mapping/pci", "Mapping.Modify"), _fields(_PCI, optional=0) | _FLAGS)
def add_pci_mapping(request: Request) -> None:
    _add(request, "pci")


@route("POST", "/cluster/mapping/usb", needs("/mapping/usb", "Mapping.Modify"), _fields(_USB))
def add_usb_mapping(request: Request) -> None:
    _add(request, "usb")


def _add(request: Request, kind: str) -> None:
    known, name = request.state.hardware.mappings[kind], request.params["id"]
    request.state.check_quorum()
    if name in known:
        raise ApiError(f"create hardware mapping failed: {kind} ID '{name}' already defined")
    flags = {flag: int(request.flag(flag)) for flag in _FLAGS if flag in request.params}
    known[name] = {**request.params, **flags, "type": kind}
    request.state.mapped_on[name] = tuple(node for node in request.state.nodes if _is_on(known[name], node))


def _listed(request: Request, kind: str, verdict: str) -> list[Entry]:
    """What the caller has no right on is left out without a word."""
    known, node = request.state.hardware.mappings[kind], request.params.get("check-node")
    digest = hashlib.sha1(repr(known).encode()).hexdigest()
    return shuffled(
        entry | {"digest": digest} | ({verdict: _warnings(entry, node)} if node else {})
        for name, entry in known.items()
        if request.may(f"/mapping/{kind}/{name}", "Mapping.Modify", "Mapping.Use", "Mapping.Audit")
    )


def _warnings(entry: Entry, node: str) -> list[Entry]:
    return [] if _is_on(entry, node) else [{"severity": "warning", "message": f"No mapping for node {node}."}]


def _is_on(entry: Entry, node: str) -> bool:
    return any(f"node={node}" in device.split(",") for device in entry["map"])
