"""Keeps modules that cannot see the run's count of rejected logins within it: under async, become or delegation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._core.options import Params
from ...module_utils._core.settings import SETTINGS
from ...module_utils._pve.password import Password, Ticket
from ...module_utils._pve.session import open_session
from .run import invocation_of


def vouch_for_password(given: Params, task: str, run_module: Callable[[str, dict[str, Any]], Params]) -> None:
    """Have one host of the task try the password on a module that reads nothing, while the others wait."""
    session = open_session(given, invocation_of())
    login = session.cluster.api.login
    if login.token_name:
        return

    def log_in(_old: Ticket | None) -> Ticket:
        settings = {setting.name: given[setting.name] for setting in SETTINGS if setting.name in given}
        result = run_module("drawbridge.proxmox.vm_info", {**settings, "node": []})
        if "code" in result:
            raise Failure.from_result(result)
        return {}

    Password(login, session.gateway).ticket((task, session.cluster.api.site), log_in)
