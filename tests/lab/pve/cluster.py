"""The simulated cluster, and the knobs that tests turn."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from ..machine import Hypervisor
from . import ha, qemu
from .access import ROOT, Access
from .errors import ApiError
from .faults import Fault, Faults
from .outages import How, Outages, Trigger
from .request import Request
from .routes import Page, dispatch, on_the_wire
from .state import TIMING, NodeSpec, State
from .storage import Storage, Storages
from .templates import add_template, add_templates
from .workers import TASK_TYPES, failed, wait

_PUBLISHED = Path(__file__).resolve().parents[3].parent / "shared" / "proxmox"


class Cluster:
    def __init__(
        self,
        version: int,
        nodes: Sequence[NodeSpec],
        *,
        local_path: str,
        shared_dir: Path,
        root_password: str,
        hypervisor: Hypervisor | None = None,
    ) -> None:
        if version not in (8, 9):
            raise ValueError(f"the simulator knows Proxmox VE 8 and 9, not {version!r}")
        for directory in (shared_dir, *(node.local_dir for node in nodes)):
            directory.mkdir(parents=True, exist_ok=True)
        storages = Storages({node.name: node.local_dir for node in nodes}, local_path, shared_dir)
        schema = _PUBLISHED / f"api-{version}.json"
        self.version = version
        self.schema_path = schema if schema.is_file() else None
        self.state = State(version, {n.name: n for n in nodes}, storages, Access(version, root_password), hypervisor)
        self.faults = Faults()
        self.outages = Outages(self.state)
        add_templates(self.state, nodes[0].name)
        self.refresh_stats()

    def handle(self, caller: str, method: str, path: str, params: Mapping[str, Any], node: str | None = None) -> Any:
        """Answer a request of an authenticated caller that arrived at `node`."""
        request = Request(self.state, caller, dict(params), node or next(iter(self.state.nodes)))
        with self.state.locked():
            return dispatch(request, method, path, self.schema_path)

    def call(self, method: str, path: str, /, **params: Any) -> Any:
        """Make a request as root@pam that no log shows, and wait for its task."""
        data = self.handle(ROOT, method.upper(), path, on_the_wire(params))
        if isinstance(data, str) and data in self.state.tasks:
            with self.state.locked():
                task = wait(self.state, data)
            if failed(task):
                raise ApiError(str(task.result))
        return data.items if isinstance(data, Page) else data

    def add_template(self, name: str) -> int:
        """Add one of the further templates, and return its id."""
        with self.state.locked():
            vmid = add_template(self.state, next(iter(self.state.nodes)), name)
        self.refresh_stats()
        return vmid

    def add_token(self, privileges: Iterable[str] | None = None, path: str = "/") -> tuple[str, str]:
        """Return the id and secret of a new user's token. By default it may do all that a fleet needs."""
        access = self.state.access
        with self.state.locked():
            user = f"ansible{len(access.tokens) or ''}@pve"
            access.grant(user, privileges, path)
            return f"{user}!lab", access.add_token(f"{user}!lab")

    def add_root_token(self) -> tuple[str, str]:
        """Return a token with every privilege, which still may not do what only root@pam may."""
        with self.state.locked():
            token_id = f"{ROOT}!lab{len(self.state.access.tokens)}"
            return token_id, self.state.access.add_token(token_id)

    def add_user(self, user: str, password: str, privileges: Iterable[str] | None = None, path: str = "/") -> None:
        with self.state.locked():
            self.state.access.grant(user, privileges, path)
            self.state.access.passwords[user] = password

    def grant(self, user_or_token: str, privileges: Iterable[str], path: str) -> None:
        """Set a user's privileges on a path. They replace what the path would inherit."""
        with self.state.locked():
            self.state.access.grant(user_or_token.partition("!")[0], privileges, path)

    def set_timing(self, **seconds: float) -> None:
        """Change the durations in `state.TIMING`, or give a task type such as `qmclone` its own."""
        if unknown := seconds.keys() - TIMING.keys() - TASK_TYPES:
            raise ValueError(f"unknown timing {sorted(unknown)}; there are {[*TIMING, *sorted(TASK_TYPES)]}")
        with self.state.locked():
            self.state.timing |= seconds

    def refresh_stats(self) -> None:
        """Run pvestatd now, and start its cycle anew."""
        with self.state.locked():
            self.state.take_stats()

    def set_node_online(self, name: str, online: bool) -> None:
        """A node that goes offline has been so for long: its VMs lose their names in /cluster/resources."""
        state = self.state
        with state.locked():
            state.check_node(name)
            state.offline = state.offline - {name} if online else state.offline | {name}
            for vm in state.vms.values():
                if vm.node in state.offline:
                    state.stats.pop(vm.vmid, None)

    def most_agent_calls_at_once(self) -> int:
        """How many workers of one node have waited for guest agents at the same time."""
        return self.state.most_agent_calls

    def manage_with_ha(self, vmid: int) -> None:
        with self.state.locked():
            vm = self.state.vms[vmid]
            vm.ha_state = "started" if vm.running else "stopped"
            vm.ha = {"type": "vm", "state": vm.ha_state}

    def set_maintenance(self, node: str, enabled: bool = True) -> None:
        """HA moves its started guests off the node, and migrates none to it. Other VMs stay."""
        state = self.state
        with state.locked():
            state.check_node(node)
            state.maintenance = state.maintenance | {node} if enabled else state.maintenance - {node}
            ha.wake(state)

    def fail_node(self, node: str) -> None:
        """Cut a node's power. HA starts its resources on other nodes."""
        with self.state.locked():
            for vm in [vm for vm in self.state.vms.values() if vm.node == node]:
                qemu.power_off(self.state, vm)
        self.set_node_online(node, False)
        with self.state.locked():
            ha.recover(self.state, node)

    def lose(self, node: str, how: How = "route", **when: Any) -> None:
        """Now, or at a request that `after`, `acted` and `writes` choose: see `Trigger`."""
        if how not in get_args(How):
            raise ValueError(f"how is one of {get_args(How)}, not {how!r}")
        if when:
            self.outages.add(Trigger(node, partial(self.outages.lose, node, how), **when))
        else:
            self.outages.lose(node, how)

    def mend(self) -> None:
        """Undo every `lose`. VMs that lost their power stay off."""
        self.outages.mend()

    def add_storage(self, name: str, type: str, nodes: Iterable[str] = ()) -> None:
        """Add a local storage for disks, such as a `zfspool` or a `dir`, to some nodes or to all."""
        path = f"/mnt/{name}" if type in ("dir", "btrfs") else None
        with self.state.locked():
            self.state.storages.all[name] = Storage(name, type, ("images", "rootdir"), path, nodes=tuple(nodes))

    def replicate(self, vmid: int, *targets: str) -> None:
        """Give a VM replication jobs. They count in a migration's checks, and copy nothing."""
        with self.state.locked():
            self.state.vms[vmid].replicated_to = list(targets)

    def halt(self, vmid: int, run_state: str) -> None:
        """Make a running VM stand still in one of QEMU's states, such as `io-error` or `suspended`."""
        with self.state.locked():
            self.state.vms[vmid].run_state = run_state

    def set_uptime(self, vmid: int, seconds: float) -> None:
        with self.state.locked():
            self.state.vms[vmid].started = time.monotonic() - seconds

    def set_backup(self, vmid: int, running: bool) -> None:
        """Begin or end a backup. It locks the VM, and gives a stopped one a process whose guest does not run."""
        with self.state.locked():
            vm = self.state.vms[vmid]
            if running:
                vm.config["lock"] = "backup"
                if not vm.running:
                    vm.started, vm.run_state = time.monotonic(), "prelaunch"
            else:
                del vm.config["lock"]
                if vm.run_state == "prelaunch":
                    qemu.power_off(self.state, vm)

    def inject(
        self,
        method: str,
        path_regex: str,
        *,
        status: int | None = None,
        message: str | None = None,
        drop: Literal["before", "after"] | None = None,
        skip: int = 0,
        times: int = 1,
    ) -> None:
        """Refuse requests whose path contains a match, or hang up before or after handling them."""
        if drop not in (None, "before", "after"):
            raise ValueError(f"drop is 'before' or 'after', not {drop!r}")
        self.faults.add(Fault(method.upper(), re.compile(path_regex), status, message, drop, skip, times))

    def fail_task(self, type: str, message: str, times: int = 1) -> None:
        """Make the next tasks of a type fail in the middle of their work, and clean up as they really would."""
        if type not in TASK_TYPES:
            raise ValueError(f"unknown task type {type!r}; there are {sorted(TASK_TYPES)}")
        with self.state.locked():
            self.state.task_failures.setdefault(type, []).extend([message] * times)

    def fail_to_free(self, volid: str) -> None:
        """Make a volume's removal time out on its storage's lock."""
        with self.state.locked():
            self.state.stuck_volumes.add(volid)

    def close(self) -> None:
        """Power off every guest."""
        self.mend()
        with self.state.locked():
            for vm in list(self.state.vms.values()):
                vm.ha = None
                qemu.power_off(self.state, vm)
