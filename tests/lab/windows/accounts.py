"""The built-in local accounts, for shims/LabSetup."""

import re
from typing import Any

from .disk import Disk
from .membership import WindowsError


class Accounts:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._not_required = disk.directory / "password-not-required"

    def local_users(self) -> list[dict[str, Any]]:
        disk = self._disk
        changed = disk.admin_password_set and int(disk.admin_password_set * 1000)
        state = {"enabled": disk.admin_enabled, "password_set": changed, "required": not self._not_required.exists()}
        return [
            {"name": "Administrator", "sid": f"{disk.sid}-500", **state},
            {"name": "Guest", "sid": f"{disk.sid}-501", "enabled": False, "password_set": None, "required": False},
        ]

    def set_password(self, name: str, password: str) -> None:
        """It must be complex, as on Windows Server. A demand for a new one stays."""
        _require_administrator(name)
        if (
            len(password) < 6
            or sum(bool(re.search(kind, password)) for kind in ("[a-z]", "[A-Z]", r"\d", r"[\W_]")) < 3
        ):
            raise WindowsError(
                "Unable to update the password. The value provided for the new password does not meet the length, "
                "complexity, or history requirements of the domain."
            )
        self._disk.set_admin_password(password, must_change=self._disk.admin_password_set is None)

    def demand_new_password(self, name: str, demand: bool) -> None:
        _require_administrator(name)
        self._disk.set_admin_password(self._disk.admin_password, must_change=demand)

    def require_password(self, name: str) -> None:
        _require_administrator(name)
        self._not_required.unlink(missing_ok=True)

    def enable_user(self, name: str) -> None:
        _require_administrator(name)
        self._disk.admin_enabled = True


def _require_administrator(name: str) -> None:
    if name.lower() != "administrator":
        raise WindowsError(f"User {name} was not found.")
