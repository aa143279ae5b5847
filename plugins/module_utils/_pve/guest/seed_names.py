"""The names of the files that hold a VM's cloud-init data. They are a stored format: see docs/stored-data.md."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._core.secrets import HIDDEN

PARTS = ("user", "vendor", "network", "meta")
# Stands for the id and the UUID of a VM that is only planned.
NEW = "new"

_SNIPPET = re.compile(r"[^:]+:snippets/drawbridge-v1-(\d+|new)\.\w+-.+-(?:user|vendor|network|meta)\.yaml")
_ISO = re.compile(r"[^:]+:iso/drawbridge-v1-(\d+|new)\.\w+-([0-9a-f.]+)-([uvnm]*)_[0-9a-f]+\.iso")
_NOTE = re.compile(r"[^/]+/(drawbridge-v1-(\d+)\.\w+-)([0-9a-f]{16})(?:\.([0-9a-f]{16}))?\.removed(?:\.iso)?")


@dataclass(frozen=True)
class SeedIso:
    """What the name of a seed ISO tells. The API cannot read the file itself."""

    instance_id: str
    parts: frozenset[str]  # those that the user gave


@dataclass(frozen=True)
class RemovalNote:
    vmid: int
    prefix: str  # of that VM's files
    tag: str  # of what the task called the VM
    owner_tag: str | None


def prefix(vmid: int | None, uuid: str | None) -> str:
    """The UUID tells apart the VMs of two clusters that share a storage."""
    return f"drawbridge-v1-{vmid or NEW}.{(uuid or 'none')[:8]}-"


def snippet_volid(storage: str, start: str, vm_name: str, part: str) -> str:
    return f"{storage}:snippets/{start}{vm_name[:120]}-{part}.yaml"


def iso_volid(storage: str, start: str, seed: SeedIso, digest: str) -> str:
    letters = "".join(part[0] for part in PARTS if part in seed.parts)
    return f"{storage}:iso/{start}{seed.instance_id}-{letters}_{digest}.iso"


def note_volid(folder: str, start: str, tag: str, owner_tag: str | None = None) -> str:
    """The note that a removal leaves beside a VM's files. `folder` is such as local:iso."""
    tags = f"{tag}.{owner_tag}" if owner_tag else tag
    return f"{folder}/{start}{tags}.removed{'.iso' if folder.endswith(':iso') else ''}"


def parse_note(volid: str) -> RemovalNote | None:
    match = _NOTE.fullmatch(volid)
    return RemovalNote(int(match[2]), match[1], match[3], match[4]) if match else None


def parse_iso(volid: str) -> SeedIso | None:
    match = _ISO.fullmatch(volid)
    return SeedIso(match[2], frozenset(part for part in PARTS if part[0] in match[3])) if match else None


def without_hashes(text: str) -> str:
    """A seed ISO's name ends in a hash of its content, against which a secret in it could be guessed."""
    return re.sub(r"(?<=_)[0-9a-f]{12}(?=\.iso\b)", HIDDEN, text)


def is_seed(volid: str) -> bool:
    return bool(_SNIPPET.fullmatch(volid) or _ISO.fullmatch(volid))


def is_seed_of(volid: str, vmid: int | None) -> bool:
    """Whether a file that a VM's config names was written for this VM, and not for one that it was cloned from."""
    match = _SNIPPET.fullmatch(volid) or _ISO.fullmatch(volid)
    return match is not None and match[1] == str(vmid or NEW)
