"""Writes HA's configuration, which all VMs share.

Each write is worked out from a new reading, and repeated until a reading leaves nothing to do. A rule's members are the
resources that name it in their comment. So whoever writes last, fork or controller, leaves the rule right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..._pve.api import Api, path
from ..._pve.guest.tracker import Tracker, vanished
from ..._pve.ha import (
    GROUPS,
    RESOURCES,
    RULES,
    HaResource,
    HaRule,
    commented_with,
    has_rules,
    listed_resource,
    read_resource,
    read_resources,
    read_rules,
    sid_of,
)
from ..._pve.refusals import Refused
from ..._runner import Overtaken, Unfinished
from .names import CONVERTED, OwnRule, claimed_by, purpose_of
from .steps import AddToHa, HaStep, JoinHaRule, LeaveHaRule, RemoveFromHa, SetHaState

# The manager and the nodes work in rounds of ten seconds.
_RELEASE_SECONDS = 40


@dataclass(frozen=True)
class HaWrite:
    method: str
    where: str
    params: dict[str, Any]


class HaWriter:
    def __init__(self, api: Api, tracker: Tracker, timeout: float) -> None:
        self._api = api
        self._tracker = tracker
        self._timeout = timeout
        self._vmid = tracker.last.vmid
        self._sid = sid_of(self._vmid)
        self._own_path = f"{RESOURCES}/{path(self._sid)}"
        self._has_written = False
        self._definitions: dict[str, OwnRule] = {}

    def send(self, step: HaStep) -> None:
        try:
            self._send(step)
        except Failure as failure:
            if self._has_written and type(failure) in (Failure, Refused):
                raise Unfinished.of(failure) from failure
            raise
        if not self._has_written:
            raise Overtaken

    def own_rules(self) -> set[str]:
        """Those of ours that the VM is in."""
        resource = read_resource(self._api, self._vmid)
        names = {*claimed_by(resource), resource.group or ""} if resource else set()
        return set(filter(purpose_of, names))

    def tidy(self, names: Iterable[str]) -> None:
        """After a resource has gone, Proxmox keeps a rule with one member, and a group with none."""
        for name in sorted(names):
            self._settle(partial(self._of_rule if has_rules(self._api) else self._of_empty_group, name))

    def _send(self, step: HaStep) -> None:
        match step:
            case AddToHa():
                self._settle(self._of_adding)
            case SetHaState():
                self._settle(partial(self._of_state, step.state))
            case RemoveFromHa():
                self._settle(self._of_removing)
                self._await_release()
            case JoinHaRule() if has_rules(self._api):
                self._definitions[step.rule.name] = step.rule
                self._settle(partial(self._of_comment, step.rule.name, claims=True))
                self.tidy([step.rule.name])
            case JoinHaRule():
                self._settle(partial(self._of_joining_group, step.rule))
            case LeaveHaRule():
                of_9 = partial(self._of_comment, step.name, claims=False)
                self._settle(of_9 if has_rules(self._api) else partial(self._of_leaving_group, step.name))
                self.tidy([step.name])

    def _settle(self, next_write: Callable[[], HaWrite | None]) -> None:
        last: Failure | None = None
        for _attempt in attempts(self._timeout, tell=self._api.waiting_for("others to finish writing to HA")):
            # A digest is of the whole file, so forks that wrote side by side would only outdate each other.
            with self._api.sharing.turn("HA", 1):
                if (write := next_write()) is None:
                    return
                last = self._try(write) or last
        if next_write() is not None:
            cause = f"HA's configuration for {self._tracker.last} was changed again and again by someone else."
            raise last or Failure("ha_failed", cause, fix="Find the other run that declares it, then run again.")

    def _try(self, write: HaWrite) -> Failure | None:
        try:
            self._tracker.write(write.method, write.where, **write.params)
        except Failure as failure:
            is_lost = failure.code == "api_answer_lost"
            self._has_written |= is_lost
            if is_lost or (isinstance(failure, Refused) and (failure.busy or failure.ha_outdated)):
                return failure
            raise
        self._has_written = True
        return None

    def _resource(self) -> HaResource:
        if resource := read_resource(self._api, self._vmid):
            return resource
        raise vanished(f"The HA resource of {self._tracker.read()}")

    def _about_vm(self, method: str, where: str, **params: Any) -> HaWrite:
        """HA names a VM only by its id."""
        self._tracker.confirmed()
        return HaWrite(method, where, params)

    def _of_adding(self) -> HaWrite | None:
        if read_resource(self._api, self._vmid):
            return None
        # HA would start or stop a VM to match, so it is told what is so at this moment.
        state = "started" if self._tracker.read().running else "stopped"
        return self._about_vm("POST", RESOURCES, sid=self._sid, state=state)

    def _of_state(self, state: str) -> HaWrite | None:
        return None if self._resource().state == state else self._about_vm("PUT", self._own_path, state=state)

    def _of_removing(self) -> HaWrite | None:
        return self._about_vm("DELETE", self._own_path) if read_resource(self._api, self._vmid) else None

    def _await_release(self) -> None:
        """Until the manager has noticed, it would start the VM again after a shutdown."""
        tell = self._api.waiting_for(f"HA to let go of {self._tracker.last}")
        for _attempt in attempts(min(self._timeout, _RELEASE_SECONDS), first_pause=0.2, tell=tell):
            if listed_resource(self._api, self._vmid) is None:
                return

    def _of_comment(self, name: str, *, claims: bool) -> HaWrite | None:
        """The rest of the comment is the user's."""
        resource = self._resource()
        if (name in claimed_by(resource)) == claims:
            return None
        comment = (f"{resource.comment} {name}" if claims else resource.comment.replace(name, "")).strip()
        change = {"comment": comment} if comment else {"delete": "comment"}
        return self._about_vm("PUT", self._own_path, **change, digest=resource.digest)

    def _of_rule(self, name: str) -> HaWrite | None:
        rule = self._read_rule(name)
        if rule and name.startswith(CONVERTED):
            members = rule.members & {each.sid for each in read_resources(self._api)} - {self._sid}
        else:
            members = commented_with(self._api, name)
        if rule and name not in self._definitions:
            # A removal takes no digest, so it can hit a rule that has just gained a member. That is then made again.
            self._definitions[name] = OwnRule(name, "", rule.comment, tuple(sorted(rule.nodes)))
        wanted = self._definitions.get(name)
        if wanted is None or len(members) < (1 if wanted.nodes else 2):
            return HaWrite("DELETE", f"{RULES}/{name}", {}) if rule else None
        if rule and (rule.members, rule.nodes, rule.strict) == (
            members,
            dict.fromkeys(wanted.nodes, 0),
            bool(wanted.nodes),
        ):
            return None
        of_nodes = {"type": "node-affinity", "nodes": ",".join(wanted.nodes), "strict": True}
        params: dict[str, Any] = of_nodes if wanted.nodes else {"type": "resource-affinity", "affinity": "negative"}
        params["resources"] = ",".join(sorted(members))
        if rule:
            return HaWrite("PUT", f"{RULES}/{name}", {**params, "digest": rule.digest})
        return HaWrite("POST", RULES, {**params, "rule": name, "comment": wanted.comment})

    def _read_rule(self, name: str) -> HaRule | None:
        return next((rule for rule in read_rules(self._api) if rule.name == name), None)

    def _of_joining_group(self, wanted: OwnRule) -> HaWrite | None:
        group = self._read_rule(wanted.name)
        if group is None:
            definition = {"nodes": ",".join(wanted.nodes), "restricted": True, "comment": wanted.comment}
            return HaWrite("POST", GROUPS, {"group": wanted.name, **definition})
        return None if self._sid in group.members else self._about_vm("PUT", self._own_path, group=wanted.name)

    def _of_leaving_group(self, name: str) -> HaWrite | None:
        return self._about_vm("PUT", self._own_path, delete="group") if self._resource().group == name else None

    def _of_empty_group(self, name: str) -> HaWrite | None:
        """Proxmox refuses this if a resource has joined meanwhile."""
        group = self._read_rule(name)
        return HaWrite("DELETE", f"{GROUPS}/{name}", {}) if group and not group.members else None
