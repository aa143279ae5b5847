"""Plans each VM with the vm module's own planner, and checks what the plan needs.

A new VM is planned against its template. One that exists is not read: it is planned against a stand-in, which gives all
that it may need. Only when some of that is missing are a few such VMs read, to see whether it matters.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import path
from .._pve.cluster import Listed
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._runner import scrubbed
from .._template.declaration import foreign_template
from .._vm.finding import as_stored, check_creatable
from .._vm.module import VM
from .._vm.plan import Situation, VmPlan, plan_removal, plan_vm
from .._vm.seed.model import FoundSeed, asks_for_seed
from .checks.addresses import Addresses
from .checks.clashes import computer_name_problem
from .checks.needs import THE_VM, Grant, Need, Room, Store, needs_of, needs_of_guest, on, room_for
from .checks.rights import Lack, Rights
from .checks.space import check_space
from .checks.verify import Unmet, Verifier
from .declared import Declared
from .findings import Findings
from .stand_in import assumed_seed, shape_of, stand_in
from .view import View

_READS_PER_DOUBT = 3
_READS = 20


class Examiner:
    def __init__(self, view: View, rights: Rights, findings: Findings, agent_commands: Collection[str]) -> None:
        self.windows: list[str] = []
        self._view = view
        self._rights = rights
        self._findings = findings
        self._agent_commands = set(agent_commands)
        self._verifier = Verifier(view, rights, findings)
        self._addresses = Addresses(view, findings)
        self._rooms: list[tuple[str, Room]] = []
        self._future: dict[str, Vm] = {}  # the VMs and templates that the run will make
        self._present: set[str] = set()  # those that it need not
        self._foreign: dict[str, Failure] = {}  # the templates that it will refuse to build
        self._may_need: dict[str, list[Need]] = {}
        self._doubts: Counter[Unmet | Lack] = Counter()
        self._reads = 0

    def log_in_ahead(self, fleet: Sequence[Declared]) -> None:
        """Log in to the nodes side by side. What comes of it is remembered for the VMs that need them."""
        places: set[tuple[str, str]] = set()
        for params in (vm.params for vm in fleet if asks_for_seed(vm.params) and vm.params["state"] != "absent"):
            with suppress(Failure):
                node = params["node"] or self._likely_node(params)
                seed = self._view.seed_files(params).find(None, node)
                if seed and seed.delivery == "snippet" and self._view.cluster.is_online(node):
                    places.add((seed.storage, node))
        self._view.try_snippets(places)

    def _likely_node(self, params: Params) -> str:
        view = self._view
        if listed := view.find(params):
            return listed.node
        return view.survey(params).choose_node(view.source(params) if params["clone"] else None)

    def examine(self, vm: Declared) -> None:
        with self._checking("vms", vm):
            listed = self._view.find(vm.params)
            if listed and vm.builds and not self._is_built(vm.label, listed):
                listed = None
            if listed:
                self._present.add(vm.label)
                self._addresses.of_existing(vm, listed)
                self._examine_existing(vm, listed)
            elif vm.params["state"] != "absent":
                self._examine_new(vm)

    def finish(self) -> None:
        self._addresses.finish()
        self._verifier.finish()
        check_space(self._view, self._rooms, self._findings)

    @contextmanager
    def _checking(self, check: str, vm: Declared) -> Iterator[None]:
        self._findings.ran.add(check)
        try:
            yield
        except Failure as failure:
            if failure.code == "vm_locked":
                self._findings.skipped.add(check)  # Another run is at work on it, and the vm module waits for that.
            else:
                kind = "options" if failure.code in ("invalid_option", "user_data_invalid") else check
                self._findings.add(kind, scrubbed(VM, vm.params, failure), vm.label)
            if check == "vms":
                self._findings.skipped.add("privileges")

    def _is_built(self, name: str, listed: Listed) -> bool:
        with suppress(Failure):
            vm = self._view.lookup.read(listed)
            if vm and owner_of(vm) is None:
                self._foreign[name] = foreign_template(vm, "cloud_templates")
            return bool(vm and (vm.template or name in self._foreign))
        return False

    def _examine_new(self, vm: Declared) -> None:
        params, view = vm.params, self._view
        check_creatable(view.cluster, params)
        source = self._source(vm)
        node = self._node_of_new(vm, source)
        if _is_windows(params, source):
            self._note_windows(vm)
        situation = Situation(None, node, source, view.cluster.storages, self._seed(params, node))
        if vm.source not in self._future:
            situation = replace(situation, linkable=view.survey(params).linkable(source))
        if source and source.node != node and view.cluster.is_online(node):
            with self._checking("ssh", vm):
                situation = replace(situation, copies=view.seed_files(params).left_behind(source, node))
        outcome = self._plan_new(vm, situation)
        self._addresses.of_new(vm, outcome)
        final = outcome.vm or stand_in(params, node)
        needs = [*self._needs(vm, outcome, final), *self._needs_of_template(vm, node)]
        self._verifier.record(vm.label, self._verifier.unmet(needs, params["vmid"], params["pool"]))
        self._rooms += [(vm.label, room) for room in room_for(outcome.steps, final)]
        self._future[vm.label] = final.with_config({"template": "1" if params["state"] == "template" else None})

    def _plan_new(self, vm: Declared, situation: Situation) -> VmPlan:
        """With a template that is missing or does not fit, the VM's other needs still show against a stand-in."""
        if situation.source:
            with self._checking("vms", vm):
                return plan_vm(vm.params, situation)
        if vm.params["clone"]:
            self._findings.skipped.add("privileges")
            situation = replace(situation, source=stand_in(vm.params, situation.node))
        return plan_vm(vm.params, situation)

    def _examine_existing(self, vm: Declared, listed: Listed) -> None:
        params, view = vm.params, self._view
        node = params["node"] or listed.node
        for each in dict.fromkeys((listed.node, node)):
            with self._checking("nodes", vm):
                view.cluster.require_node(each)
        double = stand_in(params, node, listed, status=view.status(listed))
        if self._seems_windows(params):
            self.windows.append(vm.label)
            double = double.with_config({"ostype": _ostype(params) or "win11"})
        # Planning is the costly part, and the VMs of a group seldom differ in more than name, place and addresses.
        alike = repr((shape_of(params), listed.node, listed.pool, double.status, self._runs_commands(vm)))
        if alike not in self._may_need:
            self._may_need[alike] = self._needs_of_existing(vm, Situation(double, node, seed=self._seed(params, node)))
        doubts = self._verifier.unmet(self._may_need[alike], listed.vmid, listed.pool)
        worth_a_read = any(self._doubts[doubt] < _READS_PER_DOUBT for doubt in doubts) and self._reads < _READS
        if worth_a_read and view.cluster.is_online(listed.node) and view.cluster.is_online(node):
            self._doubts.update(doubts)
            self._reads += 1
            if real := view.lookup.read(listed):
                self._verifier.record(vm.label, self._unmet_of_real(vm, real, doubts))

    def _unmet_of_real(self, vm: Declared, real: Vm, doubts: list[Unmet | Lack]) -> list[Unmet | Lack]:
        try:
            removing = vm.params["state"] == "absent"
            situation = Situation(real, real.node) if removing else self._view.survey(vm.params).situation(real)
        except Failure as failure:
            return [each for each in doubts if isinstance(each, Unmet) and each.code == failure.code] or [
                Unmet("vms", failure.code, failure.cause, failure.fix)
            ]
        return self._verifier.unmet(self._needs_of_existing(vm, situation), real.vmid, real.pool)

    def _needs_of_existing(self, vm: Declared, situation: Situation) -> list[Need]:
        before = situation.vm or stand_in(vm.params, situation.node)
        params = as_stored(vm.params, before)
        outcome = plan_removal(before, []) if vm.params["state"] == "absent" else plan_vm(params, situation)
        needs = self._needs(vm, outcome, outcome.vm or replace(before, running=False))
        return list(filter(_is_vital, dict.fromkeys(needs)))

    def _needs(self, vm: Declared, outcome: VmPlan, final: Vm) -> Iterator[Need]:
        yield from needs_of(outcome.steps, final)
        yield from needs_of_guest(vm.params, final, runs_commands=final.windows and self._runs_commands(vm))

    def _runs_commands(self, vm: Declared) -> bool:
        return vm.label in self._agent_commands

    def _source(self, vm: Declared) -> Vm | None:
        if not vm.params["clone"]:
            return None
        if vm.source in self._foreign:
            self._findings.add("templates", self._foreign[vm.source], vm.label)
        if vm.source and vm.source not in self._present:
            return self._future.get(vm.source)
        if self._rights.anywhere("VM.Audit"):
            with self._checking("templates", vm):
                return self._view.source(vm.params)
        else:
            self._findings.skipped.add("templates")
        return None

    def _seems_windows(self, params: Params) -> bool:
        """For a VM that is not read. Its template may be long gone."""
        with suppress(Failure):
            return _is_windows(params, self._view.source(params) if params["clone"] else None)
        return _is_windows(params, None)

    def _note_windows(self, vm: Declared) -> None:
        self.windows.append(vm.label)
        self._findings.ran.add("windows")
        if vm.params["state"] != "template" and (failure := computer_name_problem(vm.params["name"])):
            self._findings.add("windows", failure, vm.label)

    def _node_of_new(self, vm: Declared, source: Vm | None) -> str:
        cluster = self._view.cluster
        if node := vm.params["node"]:
            with self._checking("nodes", vm):
                cluster.require_node(node)
            return str(node)
        self._findings.ran.add("nodes")
        online = list(filter(cluster.is_online, cluster.nodes))
        if vm.builds:
            storage = cluster.storages.get(self._image_storage(vm, None))
            return next((node for node in online if storage and storage.serves(node)), online[0])
        if len(online) > 1:
            spread = Grant(f"/nodes/{online[0]}", ("Sys.Audit",), fatal=False)
            lacks = filter(None, [self._rights.lack(spread)])
            self._verifier.record(vm.label, (replace(lack, path="/nodes") for lack in lacks))
        return self._view.survey(vm.params).choose_node(source)

    def _seed(self, params: Params, node: str) -> FoundSeed | None:
        """A storage that does not do is left for the plan to need."""
        with suppress(Failure):
            return self._view.seed_files(params).find(None, node)
        return assumed_seed(params)

    def _image_storage(self, vm: Declared, node: str | None) -> str:
        names = [storage.name for storage in self._view.cluster.storages_for("import", node)]
        return (vm.builds and vm.builds.image_storage) or ("local" if "local" in names or not names else names[0])

    def _needs_of_template(self, vm: Declared, node: str) -> Iterator[Need]:
        if vm.builds is None:
            return
        storage = self._image_storage(vm, node)
        yield from (Store(storage, "import", node), on(THE_VM, "VM.Config.Disk"))
        stem = f"{storage}:import/{vm.builds.image_options()['name'].rpartition('.')[0]}."
        with suppress(Failure):
            stored = self._view.api.get(path("nodes", node, "storage", storage, "content"), content="import")
            if any(entry["volid"].startswith(stem) for entry in stored):
                return
        yield on(f"/storage/{storage}", "Datastore.AllocateTemplate")
        if not {"Sys.Audit", "Sys.Modify"} <= self._rights.held("/"):
            yield on(f"/nodes/{node}", "Sys.AccessNetwork")


def _is_vital(need: Need) -> bool:
    """What a VM can do without was said when it was new."""
    return not isinstance(need, Grant) or need.fatal


def _is_windows(params: Params, source: Vm | None) -> bool:
    return ostype.startswith("w") if (ostype := _ostype(params)) else bool(source and source.windows)


def _ostype(params: Params) -> str:
    return str(params["ostype"] or (params["config"] or {}).get("ostype") or "")
