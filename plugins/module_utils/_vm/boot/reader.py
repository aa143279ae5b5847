"""Which program reads the VM's drive, where it is not cloud-init. There is then no result to wait for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..seed.kinds import IGNITION, TALOS, other_reader

OS_RELEASE = "/etc/os-release"
# A machine of these has no SSH server, or one in a container of its own.
WITHOUT_SSH = (TALOS, "Bottlerocket")
_BY_OS = {r"ID=\W?(flatcar|rhcos)\b|VARIANT_ID=\W?coreos\b": IGNITION, r"ID=\W?talos\b": TALOS}


def declared_reader(cloud_init: Mapping[str, Any] | None, recorded: str | None) -> str | None:
    """A roll, or a task that only waits, gives no data."""
    user, vendor = ((cloud_init or {}).get(name) for name in ("user_data", "vendor_data"))
    return other_reader(user) or other_reader(vendor) or (recorded if user is None and vendor is None else None)


def reader_in(os_release: str | None) -> str | None:
    return next((name for line, name in _BY_OS.items() if re.search(f"^({line})", os_release or "", re.M)), None)
