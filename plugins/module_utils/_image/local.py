"""The file that is to be uploaded."""

from __future__ import annotations

import hashlib
import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._core.errors import Failure, invalid_option
from .._core.libraries import require
from .wanted import Image, compressed

FIRST_WORD_SECONDS = 5
_NEXT_WORD_SECONDS = 30
_PACKINGS = {b"\x1f\x8b\x08": "gz", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zst", b"BZh": "bz2", b"PK\3\4": "zip"}
_FORMATS = {b"QFI\xfb": "qcow2", b"KDMV": "vmdk"}


class _Telling(io.FileIO):
    """Says now and then how far it has been read."""

    def __init__(self, image: Image, progress: Callable[[str], None]) -> None:
        super().__init__(str(image.src))
        self._progress = progress
        self._next_word = time.monotonic() + FIRST_WORD_SECONDS

    def read(self, size: int | None = -1, /) -> bytes:
        if time.monotonic() >= self._next_word:
            self._next_word = time.monotonic() + _NEXT_WORD_SECONDS
            total = os.fstat(self.fileno()).st_size
            self._progress(f"Uploading {self.name}: {100 * self.tell() // max(1, total)}% of {total >> 20} MiB")
        return super().read(size)


@contextmanager
def opened(image: Image, progress: Callable[[str], None] = lambda _line: None) -> Iterator[io.FileIO]:
    try:
        file = _Telling(image, progress)
    except OSError as error:
        raise invalid_option(
            f"src {image.src} cannot be read: {error.strerror}.", fix="Give a file that this user can read."
        ) from error
    with file:
        # proxmoxer takes the name on the storage from here.
        file.name = image.name
        yield file


def size_of(image: Image) -> int:
    """The size of src, once its first bytes show that it is what its name says."""
    with opened(image) as file:
        head = file.read(16)
    if not head or head.startswith(b"$ANSIBLE_VAULT;"):
        problem = "encrypted with ansible-vault" if head else "empty"
        raise invalid_option(f"src {image.src} is {problem}.", fix="Give the plain image.")
    for magic, packing in _PACKINGS.items():
        if head.startswith(magic):
            raise compressed(str(image.src), packing)
    stem, _dot, declared = image.name.rpartition(".")
    actual = _FORMATS.get(head[:4], "raw")
    if image.content == "import" and declared not in (actual, "ova"):
        raise Failure(
            "image_format_wrong",
            f"{image.src} is a {actual} image, and would be stored as {image.name}.",
            fix=f"Set name to {stem}.{actual}.",
        )
    return Path(str(image.src)).stat().st_size


def check_uploadable(image: Image) -> None:
    # Without it, proxmoxer reads the whole file into memory and gives up at 2 GiB.
    require("requests-toolbelt")
    if image.checksum is None:
        return
    with opened(image) as file:
        digest = hashlib.file_digest(file, image.checksum.algorithm).hexdigest()
    if digest != image.checksum.digest:
        raise Failure(
            "checksum_mismatch",
            f"The {image.checksum.algorithm} of {image.src} is {digest}, not {image.checksum.digest}.",
            fix="Fetch the file again, or correct checksum.",
        )
