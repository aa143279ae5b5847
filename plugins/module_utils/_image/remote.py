"""Reads one image on a storage, and applies one step at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._core.waiting import attempts
from .._pve.api import path
from .._pve.cluster import ALL_TASKS, Cluster
from .._pve.refusals import Refused
from .._pve.tasks import write_and_wait
from .._runner import PlanOutdated
from .local import opened
from .plan import Download, ImageStep, RemoveImage, StoredImage, Upload
from .wanted import Image

_TRIES = 3
# A TLS connection that breaks while a body is being sent is reported like one that could not be opened.
_CUT_OFF = ("api_answer_lost", "api_unreachable")
_MISMATCH = re.compile(r"checksum mismatch: got '(\w+)'")


class RemoteImage:
    def __init__(self, cluster: Cluster, storage: str, image: Image, params: Params) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._storage = storage
        self._image = image
        self._params = params
        self._timeout = params["timeout"]

    def read(self, node: str) -> StoredImage | None:
        for entry in self._api.get(self._path(node, "content"), content=self._image.content):
            if entry["volid"] == self._image.volid(self._storage):
                return StoredImage(int(entry["size"]), int(entry.get("ctime", 0)))
        return None

    def checksum_holds(self, node: str) -> bool:
        """Asked to download a file that it has, the node hashes that file instead."""
        try:
            self._download(node)
        except Failure as failure:
            if failure.code != "checksum_mismatch":
                raise
            return False
        return True

    def await_uploads(self) -> None:
        """An upload's task runs on whichever node took the request, and does not name its file."""
        self._await_tasks(self._cluster.online_nodes, "imgcopy")

    def apply(self, step: ImageStep) -> None:
        """Send the step. When the answer is lost, look at the storage before sending it again."""
        self._make_way(step)
        for tries_left in reversed(range(_TRIES)):
            try:
                return self._send(step)
            except Failure as failure:
                if failure.code not in _CUT_OFF:
                    raise
                if self._holds(step):
                    return None
                if not tries_left:
                    raise
        return None

    def _make_way(self, step: ImageStep) -> None:
        if isinstance(step, Download):
            # One that an interrupted run or another controller started need not be made twice.
            self._await_tasks([step.node], "download", self._image.name)
        elif isinstance(step, Upload) and step.replaces is None and self.read(step.node):
            raise PlanOutdated(
                "image_differs", f"{step.volid} appeared on {step.node} during this task.", fix="Run again."
            )

    def _send(self, step: ImageStep) -> None:
        match step:
            case Download():
                self._download(step.node)
            case Upload():
                with opened(self._image, self._api.progress) as file:
                    self._transfer(step.node, "upload", filename=file)
            case RemoveImage():
                write_and_wait(self._api, self._timeout, "DELETE", self._path(step.node, "content", step.volid))

    def _holds(self, step: ImageStep) -> bool:
        if isinstance(step, RemoveImage):
            self._await_tasks([step.node], "imgdel", self._storage)
            return self.read(step.node) is None
        if isinstance(step, Download):
            self._await_tasks([step.node], "download", self._image.name)
            return self.read(step.node) is not None
        self.await_uploads()
        stored = self.read(step.node)
        return stored is not None and stored != step.replaces and stored.size == step.size

    def _download(self, node: str) -> None:
        image = self._image
        options = {"compression": image.compression, "verify-certificates": self._params["validate_url_certs"]}
        self._transfer(node, "download-url", url=image.url and image.url.address, filename=image.name, **options)

    def _transfer(self, node: str, how: str, **params: Any) -> None:
        image = self._image
        # Proxmox reads the parts of an upload only in this order, with the file last.
        fields = {"content": image.content}
        if image.checksum:
            fields |= {"checksum-algorithm": image.checksum.algorithm, "checksum": image.checksum.digest}
        try:
            write_and_wait(self._api, self._timeout, "POST", self._path(node, how), **fields, **params)
        except Refused as refused:
            if "refusing to override existing file" not in refused.text:
                # The original quotes the URL.
                raise _explained(refused, image, node) from None

    def _await_tasks(self, nodes: Sequence[str], kind: str, subject: str = "") -> None:
        tell = self._api.waiting_for(f"an earlier {kind} task on {', '.join(nodes)}")
        filters = {"source": "active", "typefilter": kind, "limit": ALL_TASKS}
        for _attempt in attempts(self._timeout, tell=tell):
            tasks = self._cluster.listed_on(nodes, lambda node: self._api.get(path("nodes", node, "tasks"), **filters))
            running = [task["upid"] for task in tasks if "endtime" not in task and (task.get("id") or "") == subject]
            if not running:
                return
        raise Failure(
            "task_timeout",
            f"The Proxmox task {running[0]} is still running after {self._timeout} s.",
            fix="Let it finish and run again, or raise timeout.",
        )

    def _path(self, node: str, *parts: str) -> str:
        return path("nodes", node, "storage", self._storage, *parts)


def _explained(refused: Refused, image: Image, node: str) -> Failure:
    cause = image.url.scrubbed(refused.cause) if image.url else refused.cause
    if image.checksum and (mismatch := _MISMATCH.search(refused.text)):
        return Failure(
            "checksum_mismatch",
            f"On {node}, the {image.checksum.algorithm} of {image.name} is {mismatch[1]}, not {image.checksum.digest}.",
            fix="Compare checksum with the publisher's. The file behind a latest or current URL changes over time.",
        )
    if image.url and refused.text.startswith("download failed"):
        return Failure(
            "download_failed",
            f"Node {node} could not download {image.name} from {image.url.host}. {cause}",
            fix="Check url, and that the node itself can reach it. If it cannot, fetch the file and give it as src.",
        )
    if re.search(r"failed to verify file|qemu-img|untrusted image", refused.text):
        return Failure(
            "image_format_wrong",
            f"Node {node} did not accept the data as {image.name}. {cause}",
            fix="Use a self-contained, uncompressed image, and a name that ends in its format, such as .raw.",
        )
    return Failure(refused.code, cause, fix=refused.fix)
