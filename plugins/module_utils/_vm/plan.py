"""Wanted and actual in, steps out. This file decides their order."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._core.properties import words_of
from .._pve.cluster import Storage
from .._pve.guest.cloud_record import CloudRecord, waiting_for_restart
from .._pve.guest.mark import refuse_foreign
from .._pve.guest.model import Vm
from .arrival.outlook import Outlook, plan_outlook
from .availability.failover import cannot_fail_over, stranding
from .availability.found import FoundHa
from .availability.plan import plan_joining, plan_leaving, while_stranded
from .configuration import Configuration
from .configure import gather_edits, plan_configure, written
from .creation import plan_clone, plan_create, with_defaults
from .disks import drive_storages, plan_disks, refuse_doomed_disks
from .edits import outstanding
from .field_checks import refuse_misfits, refuse_missing_boot_devices
from .formats import with_formats, with_formats_of_moves
from .moving.clones import as_first_made, linked_slots, onward
from .moving.plan import doomed, plan_move, unloading, with_default_storage
from .moving.route import Trip, declared_storages, with_moves
from .pending import predict_pending, replugged
from .power import plan_power, plan_waking, refuse_hibernated
from .seed.model import FoundSeed
from .seed.plan import disinherit, seed_edits
from .seed.steps import CopySnippet, RemoveSeedFile, WriteSnippets
from .steps import Clone, Configure, Destroy, DestroyDisk, GrowDisk, JoinPool, MoveDisk, Power, VmStep

_NAME = re.compile(r"([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)*[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?")
_OWNER = re.compile(r"[\w.@/-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class Situation:
    """Everything that was read for the plan."""

    vm: Vm | None
    node: str  # where the VM is to be
    source: Vm | None = None
    storages: Mapping[str, Storage] = field(
        default_factory=dict
    )  # read for a VM that is new, moves, gets a disk or has ha
    seed: FoundSeed | None = None
    copies: Sequence[CopySnippet] = ()
    linkable: bool | None = None  # whether Proxmox can link a clone to the source, if it was asked
    ha: FoundHa | None = None
    replicated: bool = False  # whether the nodes that HA may start it on have copies of its ZFS volumes
    has_qcow2_tpm: bool = False  # whether the cluster can keep a TPM's state in qcow2, if that matters
    record: CloudRecord = field(default_factory=CloudRecord)  # with what the guest has shown


@dataclass(frozen=True)
class VmPlan:
    steps: list[VmStep]
    vm: Vm | None  # as the steps will leave it
    outlook: Outlook = field(default_factory=Outlook)

    @property
    def waits_for_restart(self) -> list[str]:
        """What still does, once the steps are done."""
        return waiting_for_restart(self.vm, self.outlook.record) if self.vm and self.vm.running else []


def check_params(params: Params) -> None:
    """What can be refused without asking the cluster."""
    if params["name"] is None and params["vmid"] is None:
        raise invalid_option("Neither name nor vmid is given.", fix="Give the VM's name, or run the task for its host.")
    if params["name"] is not None and not _NAME.fullmatch(params["name"]):
        suggestion = re.sub(r"[^a-zA-Z0-9.]+", "-", params["name"]).strip("-.") or "web01"
        raise invalid_option(f"{params['name']!r} is no DNS name, as a VM's name must be.", fix=f"Use {suggestion}.")
    if params["vmid"] is not None and not 100 <= params["vmid"] <= 999_999_999:
        raise invalid_option(f"vmid cannot be {params['vmid']}.", fix="Use 100 to 999999999.")
    if params["owner"] is not None and not _OWNER.fullmatch(params["owner"]):
        raise invalid_option(f"owner cannot be {params['owner']!r}.", fix="Use up to 64 letters, digits and _.@/-.")
    if params["ha"] and params["state"] == "template":
        raise invalid_option("HA cannot run a template.", fix="Leave ha out.", about=("ha",))
    if params["wait_for_address"] not in (None, "auto", "linux", "any", "ipv4", "ipv6"):
        try:
            ipaddress.ip_network(params["wait_for_address"], strict=False)
        except ValueError as error:
            fix = "Use auto, linux, any, ipv4, ipv6 or a subnet."
            raise invalid_option(f"wait_for_address: {error}.", fix=fix) from error


def check_owner(params: Params, vm: Vm) -> None:
    removing = params["state"] == "absent"
    if params["owner"] and (removing or not params["adopt"]):
        refuse_foreign(vm, params["owner"], removing=removing)


def plan_removal(vm: Vm, seed_files: Sequence[RemoveSeedFile], saved_memory: Sequence[str] = ()) -> VmPlan:
    if vm.flag("protection"):
        raise Failure("vm_protected", f"{vm} is protected.", fix="Set protection: false on it first.")
    # The seed goes last: a VM that Proxmox refuses to destroy could not start without it.
    stop: list[VmStep] = [Power("stop", vm.status)] if vm.running else []
    return VmPlan([*stop, Destroy(vm, tuple(saved_memory)), *seed_files], None)


def plan_vm(params: Params, situation: Situation) -> VmPlan:
    params, creation, vm = _plan_creation(params, situation)
    wakes, vm = plan_waking(params, vm)
    reshape, other_disks = _plan_disks(params, vm, created=situation.vm is None and situation.source is None)
    reshape = [
        *(each for step in creation if isinstance(step, Clone) for each in onward(params, step, vm, reshape)),
        *reshape,
    ]
    trip = _trip(params, situation, vm, creation, reshape) if vm.node != situation.node else None
    params = with_default_storage(params, trip) if trip else params
    params = with_formats(params, vm, situation.storages, for_tpm=situation.has_qcow2_tpm)
    found = situation.seed
    inherited = disinherit(params, vm, found) if creation or params["owner"] else ()
    edits = gather_edits(params, vm, [*inherited, *(seed_edits(params, vm, found) if found else ())])
    changing = outstanding(edits, vm)
    refuse_doomed_disks(params, vm, changing)
    refuse_misfits(situation.vm or situation.source, vm.with_config(changing))
    ejects, ejected = plan_configure(list(unloading(params, edits, trip)) if trip else [], vm)
    destroyed = [step.slot for step in other_disks if isinstance(step, DestroyDisk)]
    configuration = Configuration(params, vm, ejected, situation.node, found, edits, destroyed)
    outlook = plan_outlook(params, vm, written(vm, changing), found, None if creation else situation.record)
    configure, delivery = configuration.plan(outlook)
    noting: list[Configure] = []
    if outlook.is_new and not creation and any(isinstance(step, WriteSnippets) for step in delivery.before):
        noting, configuration = configuration.with_record_first(outlook)
        configure, delivery = configuration.plan(outlook)
    if "boot" in changing:
        refuse_missing_boot_devices(delivery.vm)

    pending = predict_pending(vm, delivery.vm) if vm.running else ()
    needs_restart = pending or outlook.record.waits or replugged(vm, delivery.vm)
    power = plan_power(params, vm, bool(needs_restart) or any(_moves_the_drive(step, vm) for step in reshape))
    # The record of a VM that stays off is mended only beside another write.
    is_off = power.stops or (not vm.running and (power.ends or outlook.is_new))
    if is_off and (once_off := outlook.once_off()) != outlook:
        outlook, (configure, delivery) = once_off, configuration.plan(once_off)
    stops, ends = power.stops, power.ends
    halted = None if stops or ends else vm.run_state
    final = replace(delivery.vm, running=power.running, run_state=halted, pending=() if stops else pending)
    moves: list[VmStep] = [*(copy for copy in situation.copies if copy.volid in words_of(final.config)), *ejects]
    if trip:
        first = doomed(other_disks, trip)
        leaving = replace(written(ejected, {step.slot: None for step in first}), running=vm.running and not stops)
        migration, final = plan_move(replace(trip, vm=leaving), final, params["timeout"])
        moves += [*first, *migration]
        reshape = [step for step in reshape if not isinstance(step, MoveDisk)]
        other_disks = [step for step in other_disks if step not in first]
    if vm.running and not stops:
        _refuse_under_pending(
            vm, final, [*(step for step in moves if isinstance(step, MoveDisk)), *reshape, *configure]
        )
    moves += [JoinPool(vm.pool, params["pool"])] if params["pool"] and params["pool"] != vm.pool else []
    ahead = [*creation, *noting, *stops, *delivery.before]
    steps = [*ahead, *moves, *reshape, *configure, *other_disks, *delivery.after, *ends]
    if vm.hibernated and not all(isinstance(step, (WriteSnippets, RemoveSeedFile, JoinPool)) for step in steps):
        raise refuse_hibernated(vm)
    return VmPlan(_around_ha(params, situation, with_moves(final, reshape), [*wakes, *steps]), final, outlook)


def _plan_creation(params: Params, situation: Situation) -> tuple[Params, list[VmStep], Vm]:
    if situation.vm:
        return params, [], situation.vm
    if situation.source:
        first = as_first_made(params, situation.source, situation.node, situation.storages)
        clone, vm = plan_clone(first, situation.source, situation.node, situation.storages, situation.linkable)
        return with_formats_of_moves(params, vm, situation.storages, for_tpm=situation.has_qcow2_tpm), [clone], vm
    params = with_formats(with_defaults(params), Vm(None, "", {}), situation.storages, for_tpm=situation.has_qcow2_tpm)
    create, vm = plan_create(params, situation.node)
    return params, [create], vm


def _trip(params: Params, situation: Situation, vm: Vm, creation: list[VmStep], reshape: list[VmStep]) -> Trip:
    formats = {step.slot: step.convert[1] for step in reshape if isinstance(step, MoveDisk) and step.convert}
    linked = [slot for step in creation if isinstance(step, Clone) for slot in linked_slots(step, situation.storages)]
    by_ha = vm.ha_state is not None and params["ha"] is not False
    goals = drive_storages(params, vm) | declared_storages(params, reshape)
    return Trip(vm, situation.node, situation.storages, goals, params["storage"], formats, linked, by_ha)


def _around_ha(params: Params, situation: Situation, final: Vm, steps: list[VmStep]) -> list[VmStep]:
    """What a VM under HA already has is its owner's affair. Only what the steps add, nodes too, is checked."""
    ha, before = situation.ha, situation.vm
    powers = any(isinstance(step, Power) for step in steps)
    leaving = list(plan_leaving(params, ha, before, powers=powers)) if before else []
    leaving = leaving if params["ha"] is False else while_stranded(leaving, params, final)
    joining = list(plan_joining(params, ha, final, is_new=before is None))
    if ha and final.node in ha.nodes and (params["ha"] or (params["ha"] is None and ha.resource and ha.gained)):
        others = [node for node in ha.nodes if node != final.node]
        was_pinned = ha.own_home is not None and len(ha.own_home.nodes) == 1
        so_far = [] if was_pinned else [node for node in others if node not in ha.gained]
        known = set(stranding(before, situation.storages, so_far, replicated=True)) if before else set()
        ties = stranding(final, situation.storages, others, replicated=situation.replicated)
        if added := [obstacle for obstacle in ties if obstacle not in known]:
            raise cannot_fail_over(final, added)
    return [*leaving, *steps, *joining]


def _plan_disks(params: Params, vm: Vm, *, created: bool) -> tuple[list[VmStep], list[VmStep]]:
    """The steps before the config is written, and after.

    A pending change holds a copy of the disk's volume and size, which a later move or resize would outdate.
    """
    if created:
        # The request that creates the VM makes every disk as asked, but for the size of an imported one.
        return [], [step for step in plan_disks(params, Vm(None, "", {})) if isinstance(step, GrowDisk)]
    steps = list(plan_disks(params, vm))
    early: list[VmStep] = [step for step in steps if isinstance(step, (MoveDisk, GrowDisk)) and step.slot in vm.config]
    return early, [step for step in steps if step not in early]


def _moves_the_drive(step: VmStep, vm: Vm) -> bool:
    return isinstance(step, MoveDisk) and step.slot in vm.drives and vm.drives[step.slot].cloud_init


def _refuse_under_pending(vm: Vm, final: Vm, steps: list[VmStep]) -> None:
    """Some changes go wrong while another waits for a restart."""
    for step in steps:
        if _moves_the_drive(step, vm):
            fix = "Use state: restarted once, or restart_if_pending, or stop the VM first."
            raise Failure(
                "restart_needed", f"{vm} cannot {step.summary}, its cloud-init drive, while it runs.", fix=fix
            )
        if isinstance(step, (MoveDisk, GrowDisk)) and step.slot in vm.pending:
            waiting = step.slot
        elif "cipassword" in step.changes and "ostype" in final.pending and final.windows:
            waiting = "ostype"  # Proxmox would hash the password, and Windows would take the hash for it.
        else:
            continue
        raise Failure(
            "restart_needed",
            f"{vm} cannot {step.summary} while a change to {waiting} waits for a restart.",
            fix="Set restart_if_pending, or restart the VM first.",
        )
