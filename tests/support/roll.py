"""A roll in this process, as the playbooks' tasks take it, over guests that have only an agent."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.taking import Taking
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.turns import Job
from lab.machine import AgentDown, Boot
from support.fleet import planned
from support.modules import call

_HOST_KEY = b"ssh-ed25519 AAAA"


@dataclass
class _Guest:
    boot: Boot

    def agent(self, command: str, arguments: Mapping[str, Any]) -> Any:
        if self.boot.image != "debian-13":
            raise AgentDown
        if command == "guest-file-read":
            return {"buf-b64": base64.b64encode(_HOST_KEY).decode(), "count": len(_HOST_KEY), "eof": True}
        return [] if "interfaces" in command else {}

    def power_off(self) -> None:
        pass


class AgentsOnly:
    """A hypervisor whose guests are up at once, and have no network."""

    def power_on(self, boot: Boot) -> _Guest:
        return _Guest(boot)

    def discard(self, disk_id: str) -> None:
        pass


def forecast(site: Any, job: str, options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    """The VM's entry in the plan of that playbook, with the plan's problems."""
    result = planned(site, [options], job=job, **more)
    return {**result["plan"]["vms"][0], "problems": [each["code"] for each in result["problems"]]}


def take_turn(
    site: Any,
    job: str,
    options: Mapping[str, Any],
    entry: Mapping[str, Any],
    *,
    before: Callable[[], object] = lambda: None,
    after: Callable[[], object] = lambda: None,
) -> Job:
    """`before` and `after` fail by raising a Failure."""
    goes_on = entry["unfinished"] == "rebuild" and not entry["takes_back"]
    kind = "check" if job == "rebuild" and not (entry["rebuild"] or goes_on) else job
    identity, declaration = {key: entry[key] for key in ("vmid", "uuid")}, {"options": options, "origins": {}}
    state = Job(
        "host",
        kind,
        identity,
        declaration,
        {"after": None, "spare_vmid": None},
        bool(entry["unfinished"]),
        takes_back=entry["takes_back"],
    )
    turn = Taking(state, lambda module, given: call(module, site.env, **given))
    try:
        if turn.begin():
            before()
        if turn.act():
            after()
        turn.finish()
    except Failure as failure:
        state.failure = failure.as_result()
        if turn.undo():
            turn.finish()
    return state


def fail() -> None:
    raise Failure("check_failed", "The check has failed.", fix="Mend it.")


def interrupt() -> None:
    raise KeyboardInterrupt
