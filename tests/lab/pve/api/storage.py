"""Storages and their content."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .. import rights
from ..disks import imported
from ..errors import ApiError, not_simulated
from ..request import Request
from ..routes import needs, route
from ..schema.fields import FLAG, NODE, STORAGE, VMID, choice, each, integer, text
from ..schema.formats import split_list
from ..schema.storage_keys import UPDATE
from ..storage import Storage
from ..workers import Worker, failed, spawn, wait
from .listings import shuffled

Entry = dict[str, Any]

_HERE = "/nodes/{node}/storage/{storage}"
_SEE = ("Datastore.Audit", "Datastore.AllocateSpace")
_TYPES = "btrfs cephfs cifs dir esxi {}iscsi iscsidirect lvm lvmthin nfs pbs rbd zfs zfspool"
_DETAILS: dict[str, Entry] = {
    "lvmthin": {"vgname": "pve", "thinpool": "data"},
    "nfs": {"server": "127.0.0.1", "export": "/export/shared"},
}
_FILTERS = {
    **each("enabled format", FLAG),
    "content": text("pve-storage-content-list"),
    "storage": STORAGE,
    "target": NODE,
}


def _visible(request: Request) -> list[Storage]:
    return shuffled(item for name, item in request.state.storages.all.items() if request.may(f"/storage/{name}", *_SEE))


def _basics(storage: Storage) -> Entry:
    return {"storage": storage.name, "type": storage.type, "content": ",".join(shuffled(storage.content))}


def _definition(request: Request, storage: Storage) -> Entry:
    path = {"path": storage.path} if storage.path else {}
    nodes = {"nodes": ",".join(shuffled(storage.nodes))} if storage.nodes else {}
    shared = {"shared": 1} if storage.shared else {}
    return _basics(storage) | path | nodes | shared | _DETAILS.get(storage.type, {}) | {"digest": _digest(request)}


@route("GET", "/storage", fields={"type@8": choice(_TYPES.format("glusterfs ")), "type@9": choice(_TYPES.format(""))})
def definitions(request: Request) -> list[Entry]:
    wanted = request.params.get("type")
    return [_definition(request, each) for each in _visible(request) if wanted in (None, each.type)]


@route("GET", "/storage/{storage}", needs("/storage/{storage}", "Datastore.Allocate"))
def definition(request: Request) -> Entry:
    return _definition(request, request.state.storages[request.params["storage"]])


@route("PUT", "/storage/{storage}", needs("/storage", "Datastore.Allocate"), UPDATE)
def update(request: Request) -> Entry:
    params, storages = request.params, request.state.storages
    if others := params.keys() - {"storage", "digest", "content"}:
        raise not_simulated(f"changing {', '.join(sorted(others))} of a storage")
    storage = storages[params["storage"]]
    if params.get("digest", _digest(request)) != _digest(request):
        raise ApiError(
            "update storage failed: detected modified configuration - file changed by other user? Try again."
        )
    content = split_list(params.get("content", ",".join(storage.content)))
    for kind in () if storage.path else set(content) - {"images", "rootdir"}:
        raise ApiError(f"update storage failed: storage does not support content type '{kind}'")
    storages.redefine(storage.name, content=tuple(content))
    return {"storage": storage.name, "type": storage.type}


def _digest(request: Request) -> str:
    """Of the whole of storage.cfg."""
    return hashlib.sha1(repr(request.state.storages.all).encode()).hexdigest()


def _status(request: Request, storage: Storage) -> Entry:
    request.state.storages.activate(request.node)
    # Thin volumes take up a small part of their size.
    used = sum(volume.size for volume in request.state.storages.volumes(request.node, storage.name).values()) // 100
    total = storage.capacity
    space = {"total": total, "used": used, "avail": max(total - used, 0), "used_fraction": used / total}
    here = int(storage.serves(request.node))
    return _basics(storage) | space | {"active": here, "enabled": here, "shared": int(storage.shared)}


@route("GET", "/nodes/{node}/storage", fields=_FILTERS)
def node_storages(request: Request) -> list[Entry]:
    params = request.params
    contents = set(split_list(params.get("content", "")))
    return [
        _status(request, storage)
        for storage in _visible(request)
        if params.get("storage", storage.name) == storage.name
        and (not contents or contents.intersection(storage.content))
        and (storage.shared or params.get("target", request.node) == request.node)
    ]


@route("GET", f"{_HERE}/status", needs("/storage/{storage}", *_SEE))
def status(request: Request) -> Entry:
    return _status(request, request.state.storages[request.params["storage"]])


@route(
    "GET",
    f"{_HERE}/content",
    needs("/storage/{storage}", *_SEE),
    {"content": text("pve-storage-content"), "vmid": VMID},
)
def content(request: Request) -> list[Entry]:
    """What the caller may not use is left out without a word."""
    params = request.params
    request.state.storages.activate(request.node)
    found = []
    for entry in _entries(request, request.state.storages[params["storage"]]):
        is_of_vm = "vmid" not in params or entry.get("vmid") == request.vmid
        if is_of_vm and params.get("content", entry["content"]) == entry["content"]:
            with suppress(ApiError):
                rights.check_volume(request, entry["volid"])
                found.append(entry)
    return sorted(found, key=lambda entry: entry["volid"])


def _entries(request: Request, storage: Storage) -> Iterator[Entry]:
    storages = request.state.storages
    for volid, volume in storages.volumes(request.node, storage.name).items():
        owner = storages.parse(volid).owner
        yield {"volid": volid, "content": "images", "format": volume.format, "size": volume.size, "vmid": owner}
    for kind, path in storages.files(request.node, storage):
        format = {"snippets": "snippet", "iso": "iso"}.get(kind, path.suffix[1:])
        entry = {"volid": f"{storage.name}:{kind}/{path.name}", "content": kind, "format": format}
        with suppress(FileNotFoundError):
            yield entry | {"size": path.stat().st_size, "ctime": int(path.stat().st_ctime)}


def _volid(request: Request) -> str:
    storage, volume = request.params["storage"], request.params["volume"]
    volid = str(volume if ":" in volume.partition("/")[0] else f"{storage}:{volume}")
    if not volid.startswith(f"{storage}:"):
        raise ApiError(f"storage ID mismatch ({storage} != {volid.partition(':')[0]})")
    return volid


@route("GET", f"{_HERE}/content/{{volume}}", fields={"storage": STORAGE})
def attributes(request: Request) -> Entry:
    """Unlike the listing, this gives the size of the disk in an image to import."""
    storages, volid = request.state.storages, _volid(request)
    rights.check_volume(request, volid)
    entries = _entries(request, storages[request.params["storage"]])
    entry = next((each for each in entries if each["volid"] == volid), None)
    if entry is None:
        raise ApiError(f"volume_size_info on '{volid}' failed - no format")
    size = imported(request.state, request.node, volid, "raw").size
    return {"path": volid, "format": entry["format"], "size": size, "used": entry["size"]}


@route("DELETE", f"{_HERE}/content/{{volume}}", fields={"storage": STORAGE, "delay": integer(1, 30)})
def delete(request: Request) -> str | None:
    state, storage, volid = request.state, request.params["storage"], _volid(request)
    name = state.storages.parse(volid)
    request.require(f"/storage/{storage}", "Datastore.Allocate")

    def work(worker: Worker) -> None:
        worker.labour()
        if name.content == "images":
            state.free_volume(request.node, volid)
        else:
            path = state.storages.file(request.node, volid)
            path.unlink(missing_ok=True)
            # The directory goes with its last file.
            with suppress(OSError):
                path.parent.rmdir()
        worker.say(f"Removed volume '{volid}'")

    upid = spawn(request, "imgdel", work, f"{name.owner}@{storage}" if name.owner else storage)
    if "delay" not in request.params:
        return upid
    task = wait(state, upid, int(request.params["delay"]))
    if failed(task):
        raise ApiError(str(task.result))
    return None if task.result else upid
