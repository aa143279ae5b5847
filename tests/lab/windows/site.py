"""The domain controller and the Windows guests, started and stopped together."""

import hashlib
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ..machine import Boot, Guest
from ..shelf import Shelf
from .disk import Disk
from .domains import DOMAIN, NETBIOS_DOMAIN, OU, Domains
from .guest import WindowsGuest
from .powershell import PowerShell


class WindowsSite:
    """Needs root. It mounts nothing in the caller's namespace: each command gets one of its own."""

    def __init__(self, directory: Path, dc_address: str = "127.20.0.10") -> None:
        self._directory = directory = directory.resolve()
        self._domains = Domains(directory, dc_address)
        self._disks: dict[str, Disk] = {}
        self._guests: dict[str, WindowsGuest] = {}
        self._logons = directory / "logons.tsv"
        self.shelf = Shelf(directory / "snapshots", self._disks, self._folder_of)
        self.env = {
            "LAB_DOMAIN": DOMAIN,
            "LAB_DOMAIN_OU": OU,
            "LAB_DC_ADDRESS": dc_address,
            "LAB_WINDOWS_LOGONS": str(self._logons),
            "LAB_WINDOWS_DISKS": str(self._domains.run_directory / "guests"),
        }
        for role, user in (("JOIN", "joiner"), ("DOMAIN_ADMIN", "operator"), ("DOMAIN_PLAIN", "alice")):
            self.env[f"LAB_{role}_USER"] = f"{NETBIOS_DOMAIN}\\{user}"
            self.env[f"LAB_{role}_PASSWORD"] = self._domains.passwords[user]

    def __enter__(self) -> Self:
        self._shell = PowerShell(self._directory / "powershell")
        self._logons.touch()
        with ExitStack() as undo:
            undo.callback(self._domains.own.stop)
            self._domains.start()
            undo.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        for disk_id in list(self._guests):
            self._power_off(disk_id)
        self._domains.own.stop()

    def power_on(self, boot: Boot, dhcp_address: str) -> Guest:
        self._power_off(boot.disk_id)
        disk = self._disks.setdefault(boot.disk_id, Disk(self._folder_of(boot.disk_id)))
        guest = WindowsGuest(boot, dhcp_address, disk, self._domains, self._shell, self._logons)
        self._guests[boot.disk_id] = guest
        return guest

    def discard(self, disk_id: str) -> None:
        self._power_off(disk_id)
        if disk := self._disks.pop(disk_id, None):
            self._domains.promoted.pop(disk.directory, None)
            shutil.rmtree(disk.directory, ignore_errors=True)

    def _folder_of(self, disk_id: str) -> Path:
        return Path(self.env["LAB_WINDOWS_DISKS"], hashlib.sha256(disk_id.encode()).hexdigest()[:12])

    def _power_off(self, disk_id: str) -> None:
        if guest := self._guests.pop(disk_id, None):
            guest.power_off()
