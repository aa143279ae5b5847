"""The note that lets a later run learn the way into a guest without running a command. See docs/stored-data.md."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass
from typing import Any

from ..winrm.endpoint import fingerprint

# The agent expands no variables in a path. A guest with another system directory is read by script.
NOTE_FILE = r"C:\Windows\System32\config\drawbridge-winrm.json"
_VERSION = 1


@dataclass(frozen=True)
class WayIn:
    administrator: str
    certificate: str | None  # the SHA-256 fingerprint of the HTTPS listener's


def note_fields(vm: str, administrator: str) -> dict[str, Any]:
    """The guest adds the certificate, which it may have yet to make."""
    return {"version": _VERSION, "vm": vm, "user": administrator}


def parse_note(text: str, vm: str) -> WayIn | None:
    """None for a damaged note, and for one that a clone has inherited."""
    try:
        # Windows PowerShell starts a file with a byte order mark.
        note = json.loads(text.removeprefix("\ufeff"))
        if (note["version"], note["vm"]) != (_VERSION, vm) or not note["certificate"]:
            return None
        return WayIn(str(note["user"]), fingerprint(base64.b64decode(note["certificate"], validate=True)))
    except (KeyError, TypeError, ValueError):
        return None
