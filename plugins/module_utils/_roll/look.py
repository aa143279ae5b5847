"""What leads to a guest as it is now, whatever is declared for it and whatever is wrong with it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.addresses import static_addresses
from .._pve.guest.model import Vm
from .._pve.session import Session
from .._vm.boot.readiness import Readiness
from .._vm.managed import ManagedVm
from .._vm.plan import VmPlan
from .options import as_params, looking


def look(session: Session, params: Params, vm: Vm) -> dict[str, Any]:
    """A result of the module vm. Nothing is written or waited for."""
    quiet, plan = replace(session, warn=lambda _line: None), VmPlan([], vm)
    own = {"vmid": vm.vmid, "timeout": 0, "accept_cloud_init_failure": True}
    managed = ManagedVm(quiet, as_params({**looking(params), **own}))
    result = {
        **managed.describe(plan, vm),
        "addresses": static_addresses(vm),
        "host_keys": [],
        "host_key_trust": "none",
    }
    with suppress(Failure):
        result |= managed.predict(plan, Readiness(quiet, managed.params, vm, vm, []))
    return {key: value for key, value in result.items() if key not in ("changed", "steps")}
