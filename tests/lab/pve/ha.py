"""The HA manager: a task only files the request, and the manager acts on it, and learns the result, in later rounds."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from .access import ROOT
from .errors import ApiError
from .ha_rules import related, select_node
from .request import Request
from .routes import ROUTES, VM
from .state import State
from .vm import Vm
from .workers import Worker, failed, spawn, wait

_AT_REST = ("started", "stopped")


def through_ha(request: Request, task_type: str, spawn_task: Callable[[Request], str], **overrides: str) -> str:
    """Start a VM's task, or for a managed VM file a request. Of its parameters, only a timeout or a target counts."""
    state = request.state
    vm = state.vms.get(request.vmid)
    if vm is None or not vm.ha_managed or request.by_ha:
        return spawn_task(request)

    def file_request(worker: Worker) -> None:
        worker.say(f"Requesting HA {task_type.removeprefix('ha')} for VM {request.vmid}")
        refuse_in_error(vm)
        if task_type == "hamigrate":
            _file_migration(worker, vm, request.params["target"])
        elif task_type == "hastop":
            timeout = request.params.get("timeout", "60") if overrides else "0"
            _command(state, vm, partial(_stop, state, vm, timeout))
        elif vm.ha is not None:
            vm.ha["state"] = "started"
            wake(state)

    return spawn(request, task_type, file_request)


def refuse_in_error(vm: Vm) -> None:
    if vm.ha_managed and vm.ha_state == "error":
        raise ApiError(f"service '{vm.sid}' in error state, must be disabled and fixed first")


def wake(state: State) -> None:
    """Have the manager look at every resource in its next round."""
    for vm in state.vms.values():
        if vm.ha is not None or vm.ha_state is not None:
            _in_next_round(state, vm, None)


def recover(state: State, node: str) -> None:
    """Take the resources of a fenced node to others. Nothing goes with them but their configs."""
    for vm in (vm for vm in state.vms.values() if vm.node == node and vm.ha_managed):
        target = select_node(state, vm)
        vm.node, vm.ha_state = target or node, "stopped" if target else "recovery"
    wake(state)


def _file_migration(worker: Worker, vm: Vm, target: str) -> None:
    state = worker.state
    for other in related(state, vm, "negative"):
        if other.node == target:
            worker.say(f"- resource '{other.sid}' on target node '{target}' in negative affinity with '{vm.sid}'")
            raise ApiError(f"command 'ha-manager migrate {vm.sid} {target}' failed: exit code 2")
    for each in (vm, *related(state, vm, "positive")):
        _command(state, each, partial(_migrate, state, each, target))


def _command(state: State, vm: Vm, command: Callable[[], None]) -> None:
    """The next change of state erases a command, so one that comes between two states is lost."""
    if vm.ha_state in _AT_REST:
        _in_next_round(state, vm, command)


def _in_next_round(state: State, vm: Vm, command: Callable[[], None] | None) -> None:
    def manage() -> None:
        with state.locked():
            state.pause(state.timing["ha"])
            state.changed.wait_for(lambda: vm.vmid not in state.ha_at_work)
            state.ha_at_work.add(vm.vmid)
            try:
                if command and vm.ha_managed:
                    command()
                if state.vms.get(vm.vmid) is vm and vm.node not in state.offline:
                    _settle(state, vm)
            finally:
                state.ha_at_work.remove(vm.vmid)
                state.changed.notify_all()

    threading.Thread(target=manage, name="ha", daemon=True).start()


def _settle(state: State, vm: Vm) -> None:
    """Bring the VM to its wanted state. Only one that is started is moved to where its rules want it."""
    wanted = None if vm.ha is None else vm.ha.get("state", "started")
    if wanted in (None, "ignored"):
        vm.ha_state = wanted
    elif vm.ha_state == "error":
        vm.ha_state = "stopped" if wanted == "disabled" else "error"
    elif wanted in ("started", "enabled"):
        vm.ha_state = "started"
        if not vm.running and not _run(state, vm, "status/start"):
            vm.ha_state = "error"
        elif target := select_node(state, vm):
            _migrate(state, vm, target)
    elif vm.running:
        _stop(state, vm, "60")
    else:
        vm.ha_state = "stopped"


def _stop(state: State, vm: Vm, timeout: str) -> None:
    if vm.ha is not None and vm.ha.get("state") != "disabled":
        vm.ha["state"] = "stopped"
    vm.ha_state = "request_stop"
    action, params = ("status/stop", {}) if timeout == "0" else ("status/shutdown", {"forceStop": "1"})
    is_done = _run(state, vm, action, timeout=timeout, **params)
    state.pause(state.timing["ha"])
    vm.ha_state = "stopped" if is_done else "error"


def _migrate(state: State, vm: Vm, target: str) -> None:
    """A failure, and a target that is out of service, show only in the manager's log."""
    if target in {vm.node, *state.offline, *state.maintenance}:
        return
    vm.ha_state = "migrate"
    _run(state, vm, "migrate", target=target, online="1", force="1", **{"with-local-disks": "1"})
    state.pause(state.timing["ha"])
    vm.ha_state = "started" if vm.running else "stopped"


def _run(state: State, vm: Vm, action: str, **params: str) -> bool:
    request = Request(state, ROOT, {"node": vm.node, "vmid": str(vm.vmid), **params}, vm.node, by_ha=True)
    with suppress(ApiError):
        return not failed(wait(state, ROUTES[f"POST {VM}/{action}"].handler(request)))
    return False
