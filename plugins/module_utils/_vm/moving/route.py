"""How each volume gets to the storage that it is to have on the VM's next node, in as few copies as can be. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._core.options import Params
from ..._pve.cluster import Storage
from ..._pve.guest.model import Drive, Vm
from ..._pve.guest.values import value_of
from ..._pve.guest.volumes import belongs_to, spellings
from ..configure import plan_configure
from ..edits import Edit, Put
from ..obstacles import SHUT_DOWN, Obstacle
from ..steps import Configure, MoveDisk, VmStep
from .storages import MIGRATE, copy_on, streams, way_between


@dataclass(frozen=True)
class Trip:
    vm: Vm  # running if it is to move live
    node: str
    storages: Mapping[str, Storage]
    goals: Mapping[str, str]  # by slot, the storage that is declared
    spare: str | None = None  # the storage for a volume that has no goal and cannot keep its own
    formats: Mapping[str, str] = field(default_factory=dict)  # by slot, where one is declared
    linked: Collection[str] = ()  # of a new clone, the slots that will rest on a local base
    by_ha: bool = False


@dataclass
class Itinerary:
    before: list[VmStep] = field(default_factory=list)
    carried: list[MoveDisk] = field(default_factory=list)  # the migration itself puts these on another storage
    after: list[VmStep] = field(default_factory=list)
    undo: list[Configure] = field(default_factory=list)  # if the migration fails
    obstacles: list[Obstacle] = field(default_factory=list)


def declared_storages(params: Params, moves: Sequence[VmStep]) -> dict[str, str]:
    disks = {disk["slot"]: disk for disk in params["disks"] or ()}
    disks |= {"efidisk0": params["efi_disk"] or {}, "tpmstate0": params["tpm"] or {}}
    named = {slot: disk["storage"] for slot, disk in disks.items() if disk.get("storage")}
    leaving = (step for step in moves if isinstance(step, MoveDisk) and not step.volume.startswith(f"{step.storage}:"))
    return named | {step.slot: step.storage for step in leaving}


def with_moves(vm: Vm, steps: Sequence[VmStep]) -> Vm:
    """The VM with its disks on the storages that these steps take them to."""
    for step in steps:
        if isinstance(step, MoveDisk) and step.slot in vm.drives:
            name = "new-cloudinit" if vm.drives[step.slot].cloud_init else "new"
            fields = {**vm.fields(step.slot), "file": f"{step.storage}:{name}"}
            vm = vm.with_config({step.slot: value_of(step.slot, fields)})
    return vm


def plan_route(trip: Trip) -> Itinerary:
    return _Router(trip).plan()


def goal_of(trip: Trip, slot: str) -> str | None:
    """The declared storage, or else its own, or else where the VM's other disks go."""
    homes = {key: volume.partition(":")[0] for key, volume in trip.vm.volumes.items()}
    own = trip.storages.get(homes[slot])
    if slot in trip.goals or own is None or own.serves(trip.node):
        return trip.goals.get(slot, homes[slot])
    beside = (goal for key, goal in trip.goals.items() if homes.get(key) == own.name)
    return next(filter(None, (*beside, trip.spare, *trip.goals.values())), None)


class _Router:
    def __init__(self, trip: Trip) -> None:
        self._trip, self._vm, self._storages = trip, trip.vm, trip.storages
        detached = {key: Drive(volume, None, False) for key, volume in trip.vm.volumes.items() if key != "vmstate"}
        self._drives = {slot: trip.vm.drives.get(slot, drive) for slot, drive in detached.items()}
        self._goals = {slot: goal_of(trip, slot) for slot in self._drives}
        self._found = Itinerary()

    def plan(self) -> Itinerary:
        homes = {drive.storage for drive in self._drives.values()} & self._storages.keys()
        landings = {name: self._landing(self._storages[name]) for name in homes}
        for slot, drive in self._drives.items():
            goal = self._storages.get(self._goals[slot] or "")
            if self._goals[slot] is None:
                self._found.obstacles.append(self._homeless(slot))
            elif drive.storage in homes and goal and goal.serves(self._trip.node):
                self._plan_volume(slot, goal, landings)
            else:
                # Whatever is wrong with a storage that is not there, the check of this step says it.
                self._found.after += self._move(slot, drive, str(self._goals[slot]))
        return self._found

    def _landing(self, home: Storage) -> Storage:
        """Where the migration puts a storage's volumes. It takes one target for each storage, and HA takes none."""
        slots = [slot for slot, drive in self._drives.items() if drive.storage == home.name]
        slots = [slot for slot in slots if not self._leaves_first(slot)]
        disks = [slot for slot in slots if self._drives[slot].holds_data]
        voters = [slot for slot in disks if slot in self._vm.drives] or slots
        if home.shared or self._trip.by_ha or not voters:
            return home
        largest = max(voters, key=lambda slot: self._drives[slot].size or 0)
        target = self._storages.get(self._goals[largest] or "", home)
        if not home.serves(self._trip.node):
            return target
        agreed = all(self._goals[slot] == target.name for slot in voters)
        return target if agreed and all(self._rides(slot, target) for slot in disks) else home

    def _leaves_first(self, slot: str) -> bool:
        """A local volume that is to be on a shared storage need not travel at all."""
        goal, home = self._storages.get(self._goals[slot] or ""), self._storages[self._drives[slot].storage]
        return bool(goal and goal.shared and goal.serves(self._vm.node) and not home.shared and self._can_move(slot))

    def _rides(self, slot: str, landing: Storage) -> bool:
        drive = self._drives[slot]
        home = self._storages[drive.storage]
        if not landing.serves(self._trip.node) or home.shared:
            return landing.serves(self._trip.node)
        if home.type not in MIGRATE or self._is_linked(slot):
            return False
        mirrored = self._vm.running and slot in self._vm.drives and drive.holds_data and slot != "tpmstate0"
        return mirrored or streams(home, landing, drive.format)

    def _is_linked(self, slot: str) -> bool:
        return slot in self._trip.linked or len(spellings(self._drives[slot].volume)) > 1

    def _can_move(self, slot: str) -> bool:
        """To another storage of its node."""
        is_held = self._vm.running and (slot == "tpmstate0" or self._drives[slot].cloud_init)
        return slot in self._vm.drives and not is_held

    def _plan_volume(self, slot: str, goal: Storage, landings: Mapping[str, Storage]) -> None:
        found, drive = self._found, self._drives[slot]
        home, landing = self._storages[drive.storage], landings[drive.storage]
        if not home.shared and not belongs_to(drive.volume, self._vm.vmid):
            fix = f"Detach {slot}, or give it to this VM with qm disk move --target-vmid."
            found.obstacles.append(Obstacle(f"{slot} is the local volume {drive.volume} of another VM", fix))
        elif self._leaves_first(slot):
            found.before += self._move(slot, drive, goal.name, first=True)
        elif self._rides(slot, landing):
            if landing != home:
                found.carried.append(MoveDisk(slot, drive.volume, landing.name))
                drive = replace(drive, volume=copy_on(landing, drive.format))
            if slot in self._trip.goals or (drive.holds_data and slot in self._vm.drives):
                found.after += self._move(slot, drive, goal.name)
        elif way := self._detour(slot, goal, landings):
            found.before.append(MoveDisk(slot, drive.volume, way.name, node=self._vm.node))
            found.after += self._move(slot, replace(drive, volume=copy_on(way, drive.format)), goal.name)
        elif drive.cloud_init:
            self._make_anew(slot, goal)
        else:
            found.obstacles.append(self._stuck(slot, goal))

    def _detour(self, slot: str, goal: Storage, landings: Mapping[str, Storage]) -> Storage | None:
        """A storage of both nodes. A run that is cut off there is finished only if the disk's own is declared."""
        drive, nodes = self._drives[slot], (self._vm.node, self._trip.node)
        if not self._can_move(slot) or (goal.name == drive.storage and slot not in self._trip.goals):
            return None
        travels = goal.shared or (goal.type in MIGRATE and landings.get(goal.name, goal) == goal)
        if goal.name != drive.storage and goal.serves(self._vm.node) and travels:
            return goal
        return way_between(self._storages, *nodes)

    def _move(self, slot: str, drive: Drive, storage: str, *, first: bool = False) -> Iterator[MoveDisk]:
        wanted = self._trip.formats.get(slot)
        if (storage, wanted or drive.format) != (drive.storage, drive.format):
            convert = (drive.format, wanted) if wanted else None
            yield MoveDisk(slot, drive.volume, storage, convert, self._vm.node if first else None)

    def _make_anew(self, slot: str, goal: Storage) -> None:
        """Proxmox writes the cloud-init drive from the config, so it holds nothing that could be lost.

        It waits on a shared storage if there is one. A run that is cut off in the migration then leaves a drive.
        """
        vm, found = self._vm, self._found
        way = goal if goal.shared and goal.serves(vm.node) else way_between(self._storages, vm.node, self._trip.node)
        eject, ejected = _without_drive(vm, slot)
        found.before += eject
        if way is None:
            found.undo += _with_drive(ejected, slot, self._drives[slot].storage)[0]
        else:
            insert, waiting = _with_drive(ejected, slot, way.name)
            found.before += insert
            found.after += _without_drive(waiting, slot)[0] if way != goal else []
        found.after += _with_drive(ejected, slot, goal.name)[0] if way != goal else []

    def _homeless(self, slot: str) -> Obstacle:
        node = self._trip.node
        usable = (each for each in self._storages.values() if "images" in each.content and each.serves(node))
        names = ", ".join(sorted(each.name for each in usable)) or "none"
        fix = f"Give storage, or a storage for each entry of disks. For disks, {node} has: {names}."
        return Obstacle(f"{slot} is on {self._drives[slot].storage}, which {node} lacks", fix)

    def _stuck(self, slot: str, goal: Storage) -> Obstacle:
        drive, vm, node = self._drives[slot], self._vm, self._trip.node
        way = way_between(self._storages, vm.node, node)
        by_way = "Or allow disk images on a storage that both nodes share."
        if self._is_linked(slot):
            cause = f"{slot} is a linked clone on the local storage {drive.storage}"
            if slot in self._trip.linked:
                return Obstacle(cause, "Leave full_clone out, or set it to true.")
            if way and self._can_move(slot):
                entry = f"{{slot: {slot}, storage: {drive.storage}}}"
                return Obstacle(cause, f"Put {entry} in disks, which makes it a full copy by way of {way.name}.")
            moving = f"qm disk move {vm.vmid} {slot} <another storage> --delete"
            return Obstacle(cause, f"Make it a full copy first: {moving}. {by_way}")
        cause = f"Proxmox VE cannot send {slot} from {drive.storage} to {goal.name}"
        if slot not in vm.drives:
            return Obstacle(f"{cause}, since it is detached", f"Attach or destroy {drive.volume}.")
        if not self._can_move(slot):
            return Obstacle(
                f"{cause} while the VM runs", SHUT_DOWN if way else f"{SHUT_DOWN} It needs a shared storage."
            )
        if self._trip.by_ha:
            return Obstacle(f"{cause} under HA", f"Set ha: false for the move. {by_way}")
        if self._storages[drive.storage].type in MIGRATE:
            return Obstacle(f"{cause} while the VM is off", f"Start it on {vm.node} first, and move it live. {by_way}")
        cause = f"{slot} is on the local storage {drive.storage}, whose type Proxmox VE does not migrate"
        return Obstacle(cause, f"Give {slot} another storage, which both nodes have.")


def _without_drive(vm: Vm, slot: str) -> tuple[list[Configure], Vm]:
    """In a running VM, only an eject frees the volume. Proxmox appends the empty drive to the boot order."""
    order: list[Edit] = [Put("boot", vm.config["boot"])] if "order" in vm.fields("boot") else []
    return plan_configure([Put(slot, "none,media=cdrom"), *order], vm)


def _with_drive(vm: Vm, slot: str, storage: str) -> tuple[list[Configure], Vm]:
    return plan_configure([Put(slot, f"{storage}:cloudinit,media=cdrom")], vm)
