"""Which transfers and removals bring one node's storage to the wanted state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._core.diffs import headed
from .._core.errors import Failure
from .wanted import Image


@dataclass(frozen=True)
class StoredImage:
    """All that Proxmox tells about a file."""

    size: int
    ctime: int


@dataclass(frozen=True)
class Download:
    node: str
    volid: str
    host: str

    @property
    def summary(self) -> str:
        return f"download {self.volid} from {self.host} on {self.node}"


@dataclass(frozen=True)
class Upload:
    node: str
    volid: str
    size: int
    replaces: StoredImage | None

    @property
    def summary(self) -> str:
        return f"upload {self.volid} to {self.node}" + (", replacing the stored file" if self.replaces else "")


@dataclass(frozen=True)
class RemoveImage:
    node: str
    volid: str
    stored: StoredImage

    @property
    def summary(self) -> str:
        return f"remove {self.volid} on {self.node}"


ImageStep: TypeAlias = Download | Upload | RemoveImage


@dataclass(frozen=True)
class ImageSituation:
    node: str
    volid: str
    stored: StoredImage | None
    src_size: int | None = None
    checksum_holds: bool | None = None  # None unless the node was asked


def plan_removal(found: ImageSituation) -> list[ImageStep]:
    return [RemoveImage(found.node, found.volid, found.stored)] if found.stored else []


def plan_transfer(image: Image, found: ImageSituation, *, force: bool) -> list[ImageStep]:
    if found.stored and (found.checksum_holds or not force):
        _refuse_different(found, found.stored)
        return []
    if image.url:
        # An upload overwrites a file, but a download never does.
        return [*plan_removal(found), Download(found.node, found.volid, image.url.host)]
    return [Upload(found.node, found.volid, found.src_size or 0, found.stored)]


def _refuse_different(found: ImageSituation, stored: StoredImage) -> None:
    if found.checksum_holds is False:
        difference = "has another checksum"
    elif found.src_size not in (None, stored.size):
        difference = f"has {stored.size} bytes, and src has {found.src_size}"
    else:
        return
    raise Failure(
        "image_differs",
        f"{found.volid} on {found.node} {difference}.",
        fix="Give the image another name, or set force to replace the stored file.",
    )


def diff(steps: Sequence[ImageStep]) -> dict[str, Any]:
    before, after = "", ""
    for step in steps:
        place = f"{step.node}: {step.volid}"
        if isinstance(step, RemoveImage):
            before += f"{place} ({step.stored.size} bytes)\n"
        elif isinstance(step, Download):
            after += f"{place} (from {step.host})\n"
        else:
            before += f"{place} ({step.replaces.size} bytes)\n" if step.replaces else ""
            after += f"{place} ({step.size} bytes, uploaded)\n"
    return dict(headed({"before": before, "after": after}, steps[0].volid))
