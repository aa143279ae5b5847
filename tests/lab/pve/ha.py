"""The HA manager: a task only files the request, and the manager acts on it, and learns the result, in later rounds."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from .access import ROOT
from .errors import ApiError
from .request import Request
from .vm import Vm
from .workers import Worker, failed, spawn, wait

_WHILE_AT_WORK = {"hastart": "started", "hastop": "request_stop", "hamigrate": "migrate"}


def through_ha(request: Request, task_type: str, spawn_task: Callable[[Request], str], **overrides: str) -> str:
    """Start a VM's task, or for a managed VM have the manager start it later, as root and with its own parameters."""
    state = request.state
    vm = state.vms.get(request.vmid)
    if vm is None or not vm.ha_managed:
        return spawn_task(request)

    def manage(vm: Vm) -> None:
        with state.locked(), suppress(ApiError):
            state.pause(state.timing["ha"])
            state.changed.wait_for(lambda: vm.ha_state in ("started", "stopped", "error"))
            vm.ha_state = _WHILE_AT_WORK[task_type]
            task = wait(state, spawn_task(replace(request, caller=ROOT, params=request.params | overrides)))
            if task_type != "hastart":
                state.pause(state.timing["ha"])
            gave_up = failed(task) and task_type != "hamigrate"
            vm.ha_state = "error" if gave_up else "started" if vm.running else "stopped"
            state.changed.notify_all()

    def file_request(worker: Worker) -> None:
        worker.say(f"Requesting HA {task_type.removeprefix('ha')} for VM {request.vmid}")
        if vm.ha_state == "error":
            raise ApiError(f"service 'vm:{vm.vmid}' in error state, must be disabled and fixed first")
        # A start is a setting, and stays. The others are commands, which the next change of state erases.
        if task_type == "hastart" or vm.ha_state in ("started", "stopped"):
            threading.Thread(target=manage, args=(vm,), name="ha", daemon=True).start()

    return spawn(request, task_type, file_request)
