"""Starts the kind of guest that a VM's boot disk calls for."""

from pathlib import Path
from typing import Protocol

from ..installer import Installers
from ..machine import Boot, Guest, Hypervisor
from ..network import Acceptor
from ..plan import Isolation
from ..shelf import Shelf
from .flatcar import FlatcarGuest
from .linux import LinuxGuest, LinuxSite
from .silent import BlankGuest, SilentWindowsGuest
from .wiring import Dhcp


class Windows(Protocol):
    shelf: Shelf

    def power_on(self, boot: Boot, dhcp_address: str) -> Guest: ...

    def discard(self, disk_id: str) -> None: ...


class LabHypervisor:
    def __init__(
        self,
        directory: Path,
        isolation: Isolation,
        acceptor: Acceptor,
        ssh_port: int,
        windows: Windows | None,
        qemu: Hypervisor | None = None,
    ) -> None:
        self._dhcp = Dhcp()
        self._linux = LinuxSite(directory, isolation, acceptor, ssh_port, self._dhcp)
        self._windows = windows
        self._qemu = qemu
        self._installers = Installers(directory / "private" / "installers")
        linux = Shelf(directory / "private" / "snapshots", self._linux.disks, self._linux.root)
        self._shelves = [linux, *([windows.shelf] if windows else [])]

    def power_on(self, boot: Boot) -> Guest:
        if boot.image is None:
            return self._installers.power_on(boot) or BlankGuest()
        if boot.image == "flatcar":
            return FlatcarGuest(self._linux, boot)
        if not boot.image.startswith("windows"):
            return self._qemu.power_on(boot) if self._qemu else LinuxGuest(self._linux, boot)
        if self._windows is None:
            return SilentWindowsGuest(boot, self._dhcp)
        return self._windows.power_on(boot, str(self._dhcp.lease(boot.macs[0] if boot.macs else boot.uuid).ip))

    def discard(self, disk_id: str) -> None:
        self._linux.discard(disk_id)
        self._installers.discard(disk_id)
        if self._qemu:
            self._qemu.discard(disk_id)
        if self._windows:
            self._windows.discard(disk_id)

    def save(self, disk_id: str, snapshot: str) -> None:
        for shelf in self._shelves:
            shelf.save(disk_id, snapshot)

    def restore(self, disk_id: str, snapshot: str) -> None:
        for shelf in self._shelves:
            shelf.restore(disk_id, snapshot)

    def forget(self, disk_id: str, snapshot: str) -> None:
        for shelf in self._shelves:
            shelf.forget(disk_id, snapshot)
