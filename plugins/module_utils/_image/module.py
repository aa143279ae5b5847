"""The image module: wires its planner to the storage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Cluster, Storage
from .._pve.session import Session
from .._runner import Module, Plan
from .checks import check_privileges, check_room, refuse_if_used
from .local import check_uploadable, size_of
from .options import OPTIONS
from .plan import ImageSituation, ImageStep, RemoveImage, Upload, diff, plan_removal, plan_transfer
from .remote import RemoteImage
from .wanted import Image, parse_image


def prepare(session: Session, params: Params) -> Plan[ImageStep]:
    image = parse_image(params)
    present = params["state"] == "present"
    src_size = size_of(image) if image.src and present else None
    storage = _storage(session.cluster, image.content, params)
    volid = image.volid(storage.name)
    remote = RemoteImage(session.cluster, storage.name, image, params)
    nodes = _nodes(session, storage, params["node"])

    steps: list[ImageStep] = []
    for node in nodes:
        found = _survey(remote, params, ImageSituation(node, volid, remote.read(node), src_size))
        steps += plan_transfer(image, found, force=params["force"]) if present else plan_removal(found)
    _check(session.cluster, storage, image, steps, params)

    def report() -> dict[str, Any]:
        return {"volid": volid, "nodes": nodes}

    return Plan(steps, remote.apply, diff, predict=report, report=report)


def _storage(cluster: Cluster, content: str, params: Params) -> Storage:
    name, node = params["storage"], params["node"]
    if node:
        cluster.require_node(node)
    name = name or cluster.usual_storage(content, node)
    storage = cluster.storages.get(name)
    # The usual advice, to allow the content, cannot be followed on block storage.
    if storage and storage.snippet_directory is None and content not in storage.content:
        others = ", ".join(each.name for each in cluster.storages_for(content, node)) or "none so far"
        raise Failure(
            "storage_content_disabled",
            f"The storage {name} is of type {storage.type}, which holds no files.",
            fix=f"Use a directory or network storage that allows {content} ({others}).",
        )
    return cluster.require_storage(name, content, node)


def _nodes(session: Session, storage: Storage, named: str | None) -> list[str]:
    if named:
        return [named]
    nodes = [node for node in session.cluster.nodes if storage.serves(node)]
    online = [node for node in nodes if session.cluster.is_online(node)]
    if not online:
        raise Failure("node_offline", f"No node with the storage {storage.name} is online.", fix="Bring one back.")
    if storage.shared:
        return online[:1]
    for node in sorted(set(nodes) - set(online)):
        session.warn(f"Node {node} is offline, so its images were not checked. Run again when it is back.")
    return online


def _survey(remote: RemoteImage, params: Params, found: ImageSituation) -> ImageSituation:
    if found.stored is None or params["state"] == "absent":
        return found
    if params["verify"]:
        return replace(found, checksum_holds=remote.checksum_holds(found.node))
    if found.src_size is not None and found.stored.size < found.src_size:
        # Proxmox copies an upload into place under its final name, so this may be one that is still growing.
        remote.await_uploads()
        return replace(found, stored=remote.read(found.node))
    return found


def _check(cluster: Cluster, storage: Storage, image: Image, steps: Sequence[ImageStep], params: Params) -> None:
    for step in steps:
        check_privileges(cluster.api, storage, step)
        if isinstance(step, Upload):
            check_room(cluster.api, storage, step)
        if isinstance(step, RemoveImage) and image.content == "iso" and not params["force"]:
            refuse_if_used(cluster, storage, step)
    if any(isinstance(step, Upload) for step in steps):
        check_uploadable(image)


IMAGE = Module("image", OPTIONS, prepare)
