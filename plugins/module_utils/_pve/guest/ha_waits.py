"""Waiting for the HA manager. A task only files a request with it, and it works in rounds of ten seconds."""

from __future__ import annotations

from collections.abc import Callable

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..api import Api
from .model import Vm
from .tracker import Tracker

# In any other state, the manager's next round erases a request that was filed meanwhile.
_AT_REST = (None, "started", "stopped", "disabled", "ignored")
_MOVING = ("migrate", "relocate")
# Without HA, the VM is as asked when the task ends.
_GRACE_SECONDS = 5


def await_ha(api: Api, tracker: Tracker, timeout: float) -> None:
    """Until the manager would take a request."""
    for attempt in attempts(timeout, first_pause=0.2, tell=api.waiting_for(f"HA to finish with {tracker.last}")):
        # An answer of the guest agent stood in for the status, and says nothing of HA.
        if _is_at_rest(tracker.read() if attempt or tracker.last.interfaces is not None else tracker.current()):
            return
    raise _gave_up(tracker.last, f"is still in the HA state {tracker.last.ha_state} after {timeout:g} s")


def await_outcome(
    api: Api, tracker: Tracker, timeout: float, what: str, holds: Callable[[Vm], bool], *, by_ha: bool, moves: bool
) -> None:
    """Until the VM is as asked. `what` completes "HA to ...", and `moves` says that it is a migration."""
    seconds = timeout if by_ha else min(timeout, _GRACE_SECONDS)
    was_moving = False
    for _attempt in attempts(seconds, first_pause=0.2, tell=api.waiting_for(f"HA to {what}")):
        vm = tracker.read()
        if _is_at_rest(vm):
            if holds(vm):
                return
            if was_moving:
                raise _gave_up(vm, f"is still on {vm.node}: HA tried to {what}, and gave up")
        was_moving |= vm.ha_state in _MOVING and moves
    raise Failure(
        "task_timeout",
        f"Proxmox VE took the request to {what} for {tracker.last}, "
        f"but after {seconds:g} s it is {tracker.last.status} on {tracker.last.node}.",
        fix="See the VM's task history and ha-manager status, or raise timeout.",
    )


def _is_at_rest(vm: Vm) -> bool:
    if vm.ha_state == "error":
        raise _gave_up(vm, "is in the HA state error, in which HA takes no request")
    return vm.ha_state in _AT_REST


def _gave_up(vm: Vm, what: str) -> Failure:
    reset = f" Then clear the state: ha-manager set vm:{vm.vmid} --state disabled" if vm.ha_state == "error" else ""
    return Failure("ha_failed", f"{vm} {what}.", fix=f"Find the cause in the VM's task history, and remove it.{reset}")
