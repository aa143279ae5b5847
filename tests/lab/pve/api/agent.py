"""The guest agent."""

import base64
import json
import time
from collections.abc import Callable
from typing import Any

from ...machine import AgentDown, AgentError, Guest
from ..errors import ApiError
from ..request import Request
from ..routes import VM, Check, route
from ..schema.fields import FLAG, integer, only, required, text

_AGENT = f"{VM}/agent"
_READ_LIMIT = 16 << 20
# Proxmox scans its whole buffer again after each 8 KiB, so on a busy node a longer answer outlasts its 5 s.
_READ_IN_TIME = 5 << 19
_INFORMATION = (
    "get-fsinfo get-host-name get-memory-block-info get-memory-blocks get-osinfo get-time get-timezone get-users "
    "get-vcpus info network-get-interfaces"
)
_EXEC = {"command": {"type": "array", "items": {"type": "string"}}, "input-data": text(maxLength=65536)}
_READ = {
    "file": required(text()),
    "count": only(9, integer(1, _READ_LIMIT)),
    "decode": only(9, FLAG),
    "offset": only(9, integer(0)),
}
_WRITE = {"file": required(text()), "content": required(text(maxLength=61440)), "encode": FLAG}
_PASSWORD = {"username": required(text()), "password": required(text(minLength=5, maxLength=1024)), "crypted": FLAG}


def _needs(*kinds: str) -> Check:
    def check(request: Request) -> None:
        since_9 = [f"VM.GuestAgent.{kind}" for kind in (*kinds, "Unrestricted")]
        request.require(f"/vms/{request.params['vmid']}", *(since_9 if request.state.version == 9 else ["VM.Monitor"]))

    return check


def _answering_guest(request: Request) -> Guest:
    vm, state = request.vm(), request.state
    if "agent" not in vm.config:
        raise ApiError("No QEMU guest agent configured")
    if not vm.running:
        raise ApiError(f"VM {vm.vmid} is not running")
    guest = vm.guest if vm.has_agent and vm.run_state == "running" else None
    # QEMU keeps the ping in the channel, so an agent that comes up during the wait still answers it.
    deadline = time.monotonic() + state.timing["agent_ping"]
    node = vm.node
    state.agent_calls[node] += 1
    state.most_agent_calls = max(state.most_agent_calls, state.agent_calls[node])
    try:
        with state.unlocked():
            while not (guest and _answers(guest)):
                if (left := deadline - time.monotonic()) <= 0:
                    raise ApiError("QEMU guest agent is not running")
                time.sleep(min(left, 0.05))
    finally:
        state.agent_calls[node] -= 1
    return guest


def _answers(guest: Guest) -> bool:
    try:
        guest.agent("guest-ping", {})
    except AgentDown:
        return False
    except AgentError:
        pass
    return True


def _ask(request: Request, guest: Guest, command: str, arguments: dict[str, Any]) -> Any:
    try:
        with request.state.unlocked():
            answer = guest.agent(f"guest-{command}", arguments)
        if len(json.dumps(answer)) * 3 // 4 > _READ_IN_TIME:
            raise AgentDown
        return answer
    except AgentDown as error:
        channel = "qga" if request.state.version == 9 else "qmp"
        raise ApiError(f"VM {request.vmid} {channel} command 'guest-{command}' failed - got timeout") from error


def _session(request: Request) -> Callable[..., Any]:
    """Return a way to send commands whose errors become a 500."""
    guest = _answering_guest(request)

    def send(command: str, arguments: dict[str, Any]) -> Any:
        try:
            return _ask(request, guest, command, arguments)
        except AgentError as error:
            raise ApiError(f"Agent error: {error}") from error

    return send


def _simple(command: str) -> Callable[[Request], dict[str, Any]]:
    def handler(request: Request) -> dict[str, Any]:
        try:
            return {"result": _ask(request, _answering_guest(request), command, {})}
        except AgentError as error:
            return {"result": {"error": {"class": "GenericError", "desc": str(error)}}}

    return handler


route("POST", f"{_AGENT}/ping", _needs("Audit"))(_simple("ping"))
route("POST", f"{_AGENT}/fstrim", _needs("FileSystemMgmt"))(_simple("fstrim"))
for _command in _INFORMATION.split():
    route("GET", f"{_AGENT}/{_command}", _needs("Audit"))(_simple(_command))


def _encode(characters: str) -> str:
    """Proxmox takes each character for one byte."""
    try:
        return base64.b64encode(characters.encode("latin-1")).decode()
    except UnicodeEncodeError as error:
        raise ApiError("Wide character in subroutine entry") from error


def _decode(encoded: str) -> str:
    return base64.b64decode(encoded).decode("latin-1")


@route("POST", f"{_AGENT}/exec", _needs(), _EXEC)
def execute(request: Request) -> Any:
    program, *arguments = request.params["command"]
    stdin = {"input-data": _encode(request.params["input-data"])} if "input-data" in request.params else {}
    return _session(request)("exec", {"path": program, "arg": arguments, "capture-output": True, **stdin})


@route("GET", f"{_AGENT}/exec-status", _needs(), {"pid": required(integer())})
def execution_status(request: Request) -> dict[str, Any]:
    status = _session(request)("exec-status", {"pid": int(request.params["pid"])})
    plain = {key: int(value) for key, value in status.items() if not key.endswith("-data")}
    return plain | {key: _decode(value) for key, value in status.items() if key.endswith("-data") and value}


@route("GET", f"{_AGENT}/file-read", _needs("FileRead"), _READ)
def read_file(request: Request) -> dict[str, Any]:
    send, params = _session(request), request.params
    handle = send("file-open", {"path": params["file"]})
    if offset := int(params.get("offset", 0)):
        send("file-seek", {"handle": handle, "offset": offset, "whence": "set"})
    content, count, limit, at_end = "", 0, int(params.get("count", _READ_LIMIT)), False
    while count < limit and not at_end:
        chunk = send("file-read", {"handle": handle, "count": min(limit - count, 1 << 20)})
        content += _decode(chunk["buf-b64"]) if request.flag("decode", default=True) else chunk["buf-b64"]
        count += chunk["count"]
        at_end = chunk.get("eof") or not chunk["count"]
    send("file-close", {"handle": handle})
    return {"content": content, "bytes-read": count} | ({} if at_end else {"truncated": 1})


@route("POST", f"{_AGENT}/file-write", _needs("FileWrite"), _WRITE)
def write_file(request: Request) -> None:
    content = request.params["content"]
    encoded = _encode(content) if request.flag("encode", default=True) else content
    send = _session(request)
    handle = send("file-open", {"path": request.params["file"], "mode": "wb"})
    send("file-write", {"handle": handle, "buf-b64": encoded})
    send("file-close", {"handle": handle})


@route("POST", f"{_AGENT}/set-user-password", _needs(), _PASSWORD)
def set_password(request: Request) -> dict[str, Any]:
    params = request.params
    arguments = {"username": params["username"], "password": _encode(params["password"])}
    return {"result": _session(request)("set-user-password", arguments | {"crypted": request.flag("crypted")})}
