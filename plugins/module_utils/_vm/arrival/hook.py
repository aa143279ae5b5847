"""Adds the boothook to finished user-data."""

from __future__ import annotations

import hashlib

from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.model import Vm
from ..seed.text import as_mapping
from ..seed.user_data import user_data
from .scripts import boothook


def is_cloud_config(data: bytes) -> bool:
    return data.startswith(b"#cloud-config\n")


def with_hook(data: bytes, record: CloudRecord, vm: Vm) -> bytes:
    """`data` is cloud-config or MIME. It stays the first part, so the user's scripts keep their names in the guest."""
    is_plain = is_cloud_config(data)
    config = as_mapping("user_data", data.decode() if is_plain else user_data({}, vm))
    first = b"Content-Type: text/cloud-config\n\n" + data if is_plain else data
    hook = b"Content-Type: text/cloud-boothook\n\n" + boothook(record, config).encode()
    boundary = hashlib.sha256(data + hook).hexdigest()[:32].encode()
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in (first, hook))
    return b'Content-Type: multipart/mixed; boundary="%s"\nMIME-Version: 1.0\n\n%s--%s--\n' % (boundary, body, boundary)
