"""Reading tasks and their logs."""

import re
from typing import Any

from ..errors import bad_parameters
from ..request import Request
from ..routes import Page, route
from ..schema.fields import FLAG, VMID, choice, each, integer, text
from ..state import Task
from ..workers import failed

_PAGING = each("start limit", integer(0))
_FILTERS = {
    **_PAGING,
    **each("since until", integer()),
    **each("typefilter userfilter", text()),
    "errors": FLAG,
    "source": choice("archive active all"),
    "statusfilter": text("pve-task-status-type-list"),
    "vmid": VMID,
}
_UPID = r"UPID:[\w-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s]+:[^:\s]*:[^:\s]+:"


def _is_own(request: Request, task: Task) -> bool:
    return request.caller in (task.user, task.user.partition("!")[0])


def _task(request: Request) -> Task:
    upid = request.params["upid"]
    if not re.fullmatch(_UPID, upid):
        raise bad_parameters({"upid": "unable to parse worker upid"})
    task = request.state.tasks.get(upid)
    if task is None or task.node != request.node:
        raise bad_parameters({"upid": "no such task"})
    if not _is_own(request, task):
        request.require(f"/nodes/{task.node}", "Sys.Audit")
    return task


def _summary(task: Task) -> dict[str, Any]:
    user, _separator, token = task.user.partition("!")
    return {
        "upid": task.upid,
        "node": task.node,
        "type": task.type,
        "id": task.id,
        "user": user,
        "pid": task.pid,
        "pstart": int(task.upid.split(":")[3], 16),
        "starttime": task.started,
        **({"tokenid": token} if token else {}),
    }


def _listed(task: Task) -> dict[str, Any]:
    return _summary(task) | ({"status": task.result, "endtime": task.ended} if task.result else {})


def _page(request: Request, items: list[Any]) -> Page:
    start, limit = int(request.params.get("start", 0)), int(request.params.get("limit", 50))
    return Page(items[start:][: limit or None], len(items))


def _visible(request: Request) -> list[Task]:
    newest_first = reversed(request.state.tasks.values())
    audited = {node for node in request.state.nodes if request.may(f"/nodes/{node}", "Sys.Audit")}
    return [task for task in newest_first if task.node in audited or _is_own(request, task)]


@route("GET", "/nodes/{node}/tasks/{upid}/status")
def status(request: Request) -> dict[str, Any]:
    task = _task(request)
    return _summary(task) | ({"status": "stopped", "exitstatus": task.result} if task.result else {"status": "running"})


@route("GET", "/nodes/{node}/tasks/{upid}/log", fields={**_PAGING, "download": FLAG})
def log(request: Request) -> Page:
    return _page(request, [{"n": n, "t": line} for n, line in enumerate(_task(request).log or ["no content"], 1)])


@route("GET", "/cluster/tasks")
def cluster_tasks(request: Request) -> list[dict[str, Any]]:
    return [_listed(task) for task in _visible(request)]


@route("GET", "/nodes/{node}/tasks", fields=_FILTERS)
def node_tasks(request: Request) -> Page:
    params = request.params
    source = params.get("source", "archive")
    found = [
        _listed(task) | ({} if task.result else {"status": "RUNNING"})
        for task in _visible(request)
        if task.node == request.node
        and source in ("all", "archive" if task.result else "active")
        and params.get("vmid", task.id) == task.id
        and params.get("typefilter", task.type) == task.type
        and params.get("userfilter", "").lower() in task.user.lower()
        and int(params.get("since", 0)) <= task.started <= int(params.get("until", task.started))
        and (failed(task) or not request.flag("errors"))
    ]
    # Unlike in a log, a limit of 0 is taken at its word.
    return Page([], len(found)) if params.get("limit") == "0" else _page(request, found)
