"""One look at a running guest, to learn whether `up` would wait for it in vain."""

from __future__ import annotations

from dataclasses import replace

from .._core.errors import Failure
from .._pve.guest.addresses import static_addresses
from .._pve.guest.model import Vm
from .._pve.guest.watch import BOOT_SECONDS
from .._pve.session import Session
from .._vm.arrival.outlook import Outlook
from .._vm.boot.readiness import Readiness
from .._vm.validation import parse_options

# A failure's own words may quote the guest, and so a secret.
_REASONS = {
    "guest_agent_silent": "its guest agent does not answer",
    "guest_address_timeout": "its guest agent reports no address to wait for",
    "cloud_init_timeout": "its cloud-init has not finished",
    "cloud_init_failed": "its cloud-init has failed",
    "permission_denied": "this account may not ask its guest agent",
}
_LOOK = {"wait_for_address": "auto", "wait_for_cloud_init": True, "check_address": False, "timeout": 0}


def why_not_to_wait(session: Session, vm: Vm) -> str | None:
    if vm.status != "running":
        return None
    if not vm.as_running().has_agent:
        # `up` would dial such a guest, and the controller may have no way to it.
        is_dialled = not vm.windows and vm.uptime < BOOT_SECONDS and static_addresses(vm.as_running())
        return "it has just started, and has no guest agent to say when it is ready" if is_dialled else None
    params, _failures = parse_options({**_LOOK, "vmid": vm.vmid})
    readiness = Readiness(replace(session, warn=lambda _warning: None), params or {}, vm, vm, [])
    try:
        found = readiness.reach(vm, Outlook(), None)
    except Failure as failure:
        return _REASONS.get(failure.code, f"asking its guest ends in {failure.code}")
    except (AttributeError, KeyError, TypeError, ValueError):
        # The guest words these answers, and one guest must not break the import of all.
        return "its guest agent's answer makes no sense"
    return "its guest has something to report" if "steps" in found else None
