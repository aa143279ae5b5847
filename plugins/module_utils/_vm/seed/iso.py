"""Packs files into the ISO that cloud-init's NoCloud source looks for."""

from __future__ import annotations

import io
from collections.abc import Mapping

from ..._core.libraries import require


class NamedFile(io.BytesIO):
    """proxmoxer takes an upload's name from the file object."""

    name: str


def build_iso(name: str, files: Mapping[str, bytes]) -> NamedFile:
    require("pycdlib")
    # Imported here, so that the tasks which build no ISO do not pay for it.
    from pycdlib.pycdlib import PyCdlib

    iso = PyCdlib()
    iso.new(interchange_level=3, joliet=3, rock_ridge="1.09", vol_ident="cidata")
    for file, content in files.items():
        plain = f"/{file.upper().replace('-', '_')}.;1"
        iso.add_fp(io.BytesIO(content), len(content), plain, rr_name=file, joliet_path=f"/{file}")
    image = NamedFile()
    iso.write_fp(image)
    iso.close()
    image.name = name
    image.seek(0)
    return image
