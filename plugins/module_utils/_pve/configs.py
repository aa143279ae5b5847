"""What is read from the configs of other guests. The answers go to shared files, so they hold no free text."""

from __future__ import annotations

import re
from typing import Any

from .._core.properties import words_of
from .api import Api, path
from .refusals import Refused

_VOLUME = re.compile(r"[A-Za-z][\w.-]*:.+|/.+")
_FREE_TEXT = ("description", "args", "cipassword", "sshkeys")
_OF_NETWORK = re.compile(r"(net|ipconfig)\d+|name|hostname|template|cicustom")


def outline(api: Api, base: str) -> dict[str, Any]:
    """A guest's `volumes` and its `network` keys, both as they are in force and as they are pending."""
    entries = api.get(f"{base}/pending")
    in_force = {entry["key"]: str(entry["value"]) for entry in entries if "value" in entry}
    pending = {entry["key"]: str(entry["pending"]) for entry in entries if "pending" in entry}
    versions = (in_force, {**in_force, **pending})
    return {
        "volumes": sorted(_volumes(in_force) | _volumes(pending)),
        "network": [{key: config[key] for key in filter(_OF_NETWORK.fullmatch, config)} for config in versions],
    }


def saved_volumes(api: Api, base: str) -> list[str]:
    """Those of a guest's snapshots. Its config need not show that it has any: only the current branch has a parent."""
    volumes: set[str] = set()
    for name in _snapshots(api, base):
        try:
            volumes |= _volumes(api.get(f"{base}/{path('snapshot', name, 'config')}"))
        except Refused:
            if name in _snapshots(api, base):
                raise
    return sorted(volumes)


def _snapshots(api: Api, base: str) -> set[str]:
    return {entry["name"] for entry in api.get(f"{base}/snapshot")} - {"current"}


def _volumes(config: dict[str, Any]) -> set[str]:
    words = words_of({key: value for key, value in config.items() if key not in _FREE_TEXT})
    return set(filter(_VOLUME.fullmatch, words))
