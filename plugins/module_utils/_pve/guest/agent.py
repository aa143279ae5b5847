"""Asking the QEMU guest agent. Only GET requests are used, so that a run which changes nothing sends no write."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ..api import Api, path
from ..refusals import Refused
from ..sharing import Sharing
from .model import Vm

# A silent agent holds one of the three workers on its node for 3 s.
PER_NODE = 2


def turn(api: Api, vm: Vm, run_directory: Path | None = None) -> AbstractContextManager[None]:
    """Hold this while asking an agent that may be silent. Modules, connections and roles queue for the same seats."""
    seats = Sharing(run_directory or api.sharing.directory, cluster=repr(api.site))
    return seats.turn(f"agents on {vm.node}", PER_NODE)


def interfaces(api: Api, vm: Vm) -> list[dict[str, Any]] | None:
    """None while the agent is silent."""
    try:
        with turn(api, vm):
            result = api.get(_path(vm, "network-get-interfaces"))["result"]
    except Refused as refused:
        if refused.agent_silent:
            return None
        raise
    # The agent's own errors arrive with status 200.
    return result if isinstance(result, list) else None


def read_file(api: Api, vm: Vm, file: str) -> str | None:
    """None while the file is missing or the agent is silent."""
    try:
        return file_content(api, vm, file)
    except Refused as refused:
        if refused.agent_silent:
            return None
        raise


def file_content(api: Api, vm: Vm, file: str) -> str | None:
    """None only if the guest says that the file is missing."""
    try:
        content: str = api.get(_path(vm, "file-read"), file=file)["content"]
    except Refused as refused:
        if refused.no_such_guest_file and not refused.agent_silent:
            return None
        raise
    # Proxmox sends each byte as one character.
    return content.encode("latin-1", errors="replace").decode(errors="replace")


def _path(vm: Vm, command: str) -> str:
    return path("nodes", vm.node, "qemu", vm.vmid, "agent", command)
