"""Which power steps go around a VM's changes."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.model import RESUMABLE, Vm
from .steps import MakeTemplate, Power, VmStep

_WANTS_TO_RUN = ("started", "restarted")


@dataclass(frozen=True)
class PowerPlan:
    stops: list[VmStep]  # before the changes
    ends: list[VmStep]  # after them
    running: bool


def plan_waking(params: Params, vm: Vm) -> tuple[list[VmStep], Vm]:
    """A hibernated VM is locked against every change, so one that is to run resumes before all else."""
    if not vm.hibernated or params["state"] not in _WANTS_TO_RUN:
        return [], vm
    return [Power("resume", "hibernated")], replace(vm.with_config({"lock": None, "vmstate": None}), running=True)


def refuse_hibernated(vm: Vm) -> Failure:
    return Failure(
        "vm_hibernated",
        f"{vm} is hibernated, and Proxmox VE changes nothing about it until it has been started.",
        fix="Use state: started, which resumes it first.",
    )


def plan_power(params: Params, vm: Vm, needs_restart: bool) -> PowerPlan:
    state = params["state"]
    if vm.template and state in _WANTS_TO_RUN:
        raise Failure("vm_is_template", f"{vm} is a template, which cannot run.", fix="Clone it under another name.")
    running = state in _WANTS_TO_RUN or (state == "present" and vm.running)
    restarts = state == "restarted" or (params["restart_if_pending"] and needs_restart)
    # Down first, so that no change is hot-plugged only to be powered off.
    stops = _power_off(params, vm) if vm.running and (restarts or not running) else []
    ends: list[VmStep] = []
    if running and (stops or not vm.running):
        ends = [Power("start")]
    elif state == "started" and vm.run_state:
        ends = [_resume(vm)]
    if state == "template" and not vm.template:
        ends.append(MakeTemplate())
    return PowerPlan(stops, ends, running)


def _power_off(params: Params, vm: Vm) -> list[VmStep]:
    """A guest that stands still does not hear the power button."""
    if vm.run_state is None:
        return [Power("shutdown")]
    if vm.run_state not in RESUMABLE and params["force_stop"]:
        return [Power("stop", vm.status)]
    return [_resume(vm), Power("shutdown")]


def _resume(vm: Vm) -> VmStep:
    if vm.run_state in RESUMABLE:
        return Power("resume", vm.status)
    pull = "To pull the plug and boot it anew, use state: restarted with force_stop."
    storage = f"Its storage is full or failing: mend that, then run qm resume {vm.vmid} on {vm.node}."
    raise Failure(
        "vm_halted",
        f"{vm} is powered on, but QEMU has halted it in the state {vm.run_state}.",
        fix=f"{storage if vm.run_state == 'io-error' else 'See its console.'} {pull}",
    )
