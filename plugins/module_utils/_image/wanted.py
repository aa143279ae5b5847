"""From the task's options to the file that is wanted. Refuses what can be refused without the cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePath

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .url import Url, parse_url

_HEX_DIGITS = {"md5": 32, "sha1": 40, "sha224": 56, "sha256": 64, "sha384": 96, "sha512": 128}
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_ENDINGS = {"iso": (".iso", ".img"), "import": (".qcow2", ".raw", ".vmdk", ".ova")}
_PACKED = re.compile(r"\.((?:tar\.)?(?:gz|zst|bz2|lzo|xz|lz4)|tgz|tar|zip|7z)$", re.IGNORECASE)
_NODE_UNPACKS = ("gz", "zst", "bz2", "lzo")


@dataclass(frozen=True)
class Checksum:
    algorithm: str
    digest: str


@dataclass(frozen=True)
class Image:
    name: str
    content: str
    url: Url | None = None
    src: str | None = None
    checksum: Checksum | None = None
    compression: str | None = None  # what the node is to unpack

    def volid(self, storage: str) -> str:
        return f"{storage}:{self.content}/{self.name}"


def parse_image(params: Params) -> Image:
    present = params["state"] == "present"
    url = parse_url(params["url"]) if params["url"] else None
    src = params["src"] or None
    if (url and src) or (present and not url and not src):
        raise invalid_option("Exactly one of url and src is needed.", fix="Give one of the two.")
    source_name = url.file_name if url else PurePath(src or "").name
    # Proxmox makes the same replacement, and would do it to a given name without a word.
    name = params["name"] or re.sub(r"[^A-Za-z0-9_.-]", "_", _PACKED.sub("", source_name))
    content = params["content"] or ("iso" if name.lower().endswith(".iso") else "import")
    compression = _compression(source_name, can_unpack=bool(url) and content == "iso") if present else None
    image = Image(_stored_name(name, content, present), content, url, src, _checksum(params["checksum"]), compression)
    if present and params["verify"] and not (url and image.checksum and not compression):
        raise invalid_option(
            "verify needs checksum, and the url of a file that is not compressed.", fix="Give both, or remove verify."
        )
    return image


def compressed(name: str, packing: str) -> Failure:
    return Failure(
        "image_compressed",
        f"{name} is packed with {packing}. Proxmox VE unpacks only ISOs that it downloads, "
        f"and only {', '.join(_NODE_UNPACKS)}.",
        fix="Use the publisher's plain .qcow2, .img or .iso, or unpack the file on the controller and give it as src.",
    )


def _compression(source_name: str, *, can_unpack: bool) -> str | None:
    match = _PACKED.search(source_name)
    packing = match[1].lower() if match else None
    if packing and not (can_unpack and packing in _NODE_UNPACKS):
        raise compressed(source_name, packing)
    return packing


def _stored_name(name: str, content: str, present: bool) -> str:
    if not name:
        raise invalid_option("The image has no file name.", fix="Give name, such as debian-13.qcow2.")
    if content == "import":
        name = re.sub(r"\.img$", ".qcow2", name, flags=re.IGNORECASE)
    # A file that reached the storage in another way can have any name, and may be removed.
    if "/" in name or (present and not _NAME.fullmatch(name)):
        suggestion = re.sub(r"[^A-Za-z0-9_.-]", "_", name.rpartition("/")[2])[-200:].lstrip(".-")
        raise invalid_option(
            f"The image name {name!r} is not up to 200 letters, digits and _.- that start with neither . nor -.",
            fix=f"Set name to {suggestion or 'a file name'}.",
        )
    if not (name.lower() if content == "iso" else name).endswith(_ENDINGS[content]):
        raise invalid_option(
            f"Proxmox VE cannot store {name} as {content} content, since it tells a file's format by its ending.",
            fix=f"Give a name that ends in .iso for an ISO, or in one of {', '.join(_ENDINGS['import'])} for a disk.",
        )
    return name


def _checksum(text: str | None) -> Checksum | None:
    if text is None:
        return None
    algorithm, _colon, digest = (part.strip() for part in text.lower().partition(":"))
    if algorithm not in _HEX_DIGITS:
        raise invalid_option(
            "checksum does not start with its algorithm.",
            fix=f"Write it as sha256:<hex>, with one of {', '.join(_HEX_DIGITS)}.",
        )
    if not re.fullmatch(f"[0-9a-f]{{{_HEX_DIGITS[algorithm]}}}", digest):
        raise invalid_option(
            f"checksum does not have the {_HEX_DIGITS[algorithm]} hexadecimal digits of {algorithm}.",
            fix="Give the digits themselves, with no file name or URL.",
        )
    return Checksum(algorithm, digest)
