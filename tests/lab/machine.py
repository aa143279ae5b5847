"""The boundary between the Proxmox simulator and the guests that it starts."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from .bays import Bay


@dataclass(frozen=True)
class Board:
    """The firmware, the chipset and where the CD drives are plugged in."""

    uefi: bool = False
    q35: bool = False
    scsi_controller: str = "lsi"
    cloud_init_slot: str | None = None  # of Proxmox's own drive
    isos: tuple[tuple[str, Path], ...] = ()  # by slot; the files of a `cidata` one are in Boot.cloud_init too
    boot_order: tuple[str, ...] = ()
    tpm: bool = False
    online: bool = True  # whether any card has its cable


@dataclass(frozen=True)
class Boot:
    """All that a guest can see of its VM. It never sees the VM's config."""

    image: str | None  # what is installed on the boot disk: "debian-13", "windows-2025", or None for a blank disk
    disk_id: str  # survives restarts and migration; a clone gets a new one
    uuid: str  # the SMBIOS UUID
    macs: tuple[str, ...]  # in slot order
    cloud_init: Mapping[str, str]  # the files of the cloud-init drive by path; empty without a drive
    board: Board = Board()
    data_disks: tuple[tuple[str, int], ...] = ()  # the id and the size of each other disk, in slot order
    bays: Callable[[], list[Bay]] = list  # all its drives at this moment


class AgentDown(Exception):
    """Nothing answers on the guest agent's channel."""


class AgentError(Exception):
    """The guest agent answered with an error; the text is its `desc`."""


class Guest(Protocol):
    def agent(self, command: str, arguments: Mapping[str, Any]) -> Any:
        """Answer one qemu-ga command, such as `guest-network-get-interfaces`, with its `return` value."""

    def power_off(self) -> None: ...


@runtime_checkable
class Installing(Protocol):
    """A guest that has booted from a CD."""

    installed: str | None  # what it has put on the boot disk so far
    traffic: Counter[tuple[str, str]]  # by slot, and "rd_bytes" or "wr_bytes"

    def press(self, key: str) -> None: ...


class Hypervisor(Protocol):
    def power_on(self, boot: Boot) -> Guest:
        """Return at once; the guest boots in the background."""

    def discard(self, disk_id: str) -> None:
        """Forget what was stored on a destroyed disk."""


@runtime_checkable
class Snapshotting(Protocol):
    """A hypervisor whose guests write to their disks."""

    def save(self, disk_id: str, snapshot: str) -> None: ...

    def restore(self, disk_id: str, snapshot: str) -> None:
        """The guest is off."""

    def forget(self, disk_id: str, snapshot: str) -> None: ...
