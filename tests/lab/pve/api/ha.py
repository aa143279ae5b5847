"""HA's configuration: resources, the groups of 8, and the rules that replace them on 9. No write has a task."""

import hashlib
from collections.abc import Mapping
from typing import Any

from .. import ha, ha_rules
from ..errors import ApiError, bad_parameters
from ..ha_rules import Section
from ..request import Request
from ..routes import needs, route
from ..schema.fields import FLAG, choice, each, integer, only, required, text
from ..schema.formats import split_list
from ..vm import Vm
from .listings import shuffled

Entry = dict[str, Any]

_READ, _WRITE = needs("/", "Sys.Audit"), needs("/", "Sys.Console")
_RESOURCES, _GROUPS, _RULES = (f"/cluster/ha/{name}" for name in ("resources", "groups", "rules"))
_NUMBERS = ("disable", "failback", "max_relocate", "max_restart", "nofailback", "restricted", "strict")
_NOT_STORED = ("delete", "digest", "rule", "sid")

_ID = required(text("pve-configid"))
_SID = {"sid": required(text("pve-ha-resource-or-vm-id"))}
_EDIT = {"delete": text("pve-configid-list", maxLength=4096), "digest": text(maxLength=64)}
_RESOURCE = {
    **_SID,
    **each("max_relocate max_restart", integer(0)),
    "comment": text(maxLength=4096),
    "failback": only(9, FLAG),
    "group": text("pve-configid"),
    "state": choice("started stopped enabled disabled ignored"),
}
_GROUP = {
    **each("nofailback restricted", FLAG),
    "comment": text(maxLength=4096),
    "group": _ID,
    "nodes@8": text("pve-ha-group-node-list", optional=0),
    "nodes@9": text("pve-ha-node-list", optional=0),
    "type": choice("group"),
}
_RULE_TYPE = choice("node-affinity resource-affinity")
_RULE = {
    **each("disable strict", FLAG),
    "affinity": choice("positive negative"),
    "comment": text(maxLength=4096),
    "nodes": text("pve-ha-node-list"),
    "resources": text("pve-ha-resource-id-list"),
    "rule": _ID | {"optional": 0},
    "type": required(_RULE_TYPE),
}
_OF_TYPE = {"node-affinity": ("nodes", "strict"), "resource-affinity": ("affinity",)}


def _digest(sections: Mapping[str, Section]) -> str:
    """Of the whole file, so an edit of any section outdates it."""
    return hashlib.sha1(
        repr(sorted((name, sorted(each.items())) for name, each in sections.items())).encode()
    ).hexdigest()


def _entries(sections: Mapping[str, Section], key: str) -> list[Entry]:
    digest = _digest(sections)
    return [
        {key: name, "digest": digest, **{k: int(v) if k in _NUMBERS else v for k, v in section.items()}}
        for name, section in sections.items()
    ]


def _edited(request: Request, section: Section) -> Section:
    given = {key: value for key, value in request.params.items() if key not in _NOT_STORED}
    dropped = split_list(request.params.get("delete", ""))
    return {key: value for key, value in (section | given).items() if key not in dropped}


def _check_digest(request: Request, sections: Mapping[str, Section], failed: str) -> None:
    if request.params.get("digest") not in (None, _digest(sections)):
        raise ApiError(f"{failed}: detected modified configuration - file changed by other user? Try again.")


def _resources(request: Request) -> dict[str, Section]:
    return {vm.sid: vm.ha for vm in request.state.vms.values() if vm.ha is not None}


def _vm(request: Request) -> tuple[str, Vm | None]:
    vmid = request.params["sid"].removeprefix("vm:")
    return f"vm:{vmid}", request.state.vms.get(int(vmid)) if vmid.isdecimal() else None


def _has_rules(request: Request) -> bool:
    """A cluster that has come from 8 keeps its groups until the manager has converted them."""
    return request.state.version == 9 and not request.state.ha_groups


@route("GET", _RESOURCES, _READ, {"type": choice("ct vm")})
def resources(request: Request) -> list[Entry]:
    return [] if request.params.get("type") == "ct" else shuffled(_entries(_resources(request), "sid"))


@route("GET", f"{_RESOURCES}/{{sid}}", _READ, _SID)
def resource(request: Request) -> Entry:
    sid, _found = _vm(request)
    for entry in _entries(_resources(request), "sid"):
        if entry["sid"] == sid:
            return entry
    raise ApiError(f"no such resource '{sid}'")


@route("POST", _RESOURCES, _WRITE, _RESOURCE | {"type": choice("ct vm")})
def add_resource(request: Request) -> None:
    """Without a state, the VM is started."""
    request.state.check_quorum()
    sid, vm = _vm(request)
    _refuse_group_on_9(request)
    if vm is None:
        raise ApiError(f"resource '{sid}' does not exist in cluster")
    if vm.ha is not None:
        raise ApiError(f"create resource failed: resource ID '{sid}' already defined")
    vm.ha = _edited(request, {"type": "vm"})
    wanted = vm.ha.get("state", "started")
    vm.ha_state = {"ignored": wanted, "started": "request_start", "enabled": "request_start"}.get(
        wanted, "request_stop"
    )
    ha.wake(request.state)


def _refuse_group_on_9(request: Request) -> None:
    if "group" in request.params and _has_rules(request):
        raise ApiError("invalid parameter 'group': ha groups have been migrated to rules")


@route("PUT", f"{_RESOURCES}/{{sid}}", _WRITE, _RESOURCE | _EDIT)
def edit_resource(request: Request) -> None:
    sid, vm = _vm(request)
    _refuse_group_on_9(request)
    if "group" in request.params and request.params["group"] not in request.state.ha_groups:
        raise ApiError(f"HA group '{request.params['group']}' does not exist")
    if vm and request.params.get("state") != "disabled":
        ha.refuse_in_error(vm)
    _check_digest(request, _resources(request), "update resources config failed")
    if vm is None or vm.ha is None:
        raise ApiError(f"update resources config failed: no such resource '{sid}'")
    vm.ha = _edited(request, vm.ha)
    ha.wake(request.state)


@route("DELETE", f"{_RESOURCES}/{{sid}}", _WRITE, _SID | {"purge": only(9, FLAG)})
def remove_resource(request: Request) -> None:
    sid, vm = _vm(request)
    if vm is None or vm.ha is None:
        raise ApiError(f"cannot delete service '{sid}', not HA managed!")
    vm.ha = None
    if request.flag("purge", default=True):
        ha_rules.purge(request.state, vm)
    ha.wake(request.state)


def _groups(request: Request, action: str) -> dict[str, Section]:
    if _has_rules(request):
        raise ApiError(f"cannot {action}: ha groups have been migrated to rules")
    return request.state.ha_groups


@route("GET", _GROUPS, _READ)
def groups(request: Request) -> list[Entry]:
    return shuffled(_entries(_groups(request, "index groups"), "group"))


@route("POST", _GROUPS, _WRITE, _GROUP)
def add_group(request: Request) -> None:
    known, name = _groups(request, "create group"), request.params["group"]
    request.state.check_quorum()
    if name in known:
        raise ApiError(f"create group failed: ha group ID '{name}' already defined")
    known[name] = _edited(request, {"type": "group"})


@route("DELETE", f"{_GROUPS}/{{group}}", _WRITE, {"group": _ID})
def remove_group(request: Request) -> None:
    known, name = _groups(request, "delete group"), request.params["group"]
    for sid, section in _resources(request).items():
        if section.get("group") == name:
            raise ApiError(f"delete group failed: ha group is used by service '{sid}'")
    known.pop(name, None)


def _rules(request: Request, method: str) -> dict[str, Section]:
    if request.state.version == 8:
        raise ApiError(f"Method '{method} {_RULES}' not implemented", 501)
    return request.state.ha_rules


@route("GET", _RULES, _READ, {"resource": text(), "type": _RULE_TYPE})
def rules(request: Request) -> list[Entry]:
    known, entries = _rules(request, "GET"), []
    for entry in _entries(known, "rule"):
        flaws = ha_rules.flaws(request.state, known, entry["rule"])
        has_it = request.params.get("resource") in (None, *ha_rules.members(entry))
        if has_it and request.params.get("type") in (None, entry["type"]):
            entries.append(entry | ({"errors": {"resources": flaws}} if flaws else {}))
    return entries


@route("POST", _RULES, _WRITE, _RULE | {"resources": text("pve-ha-resource-id-list", optional=0)})
def add_rule(request: Request) -> None:
    known, name = _rules(request, "POST"), request.params["rule"]
    request.state.check_quorum()
    if name in known:
        raise ApiError(f"create ha rule failed: HA rule '{name}' already defined")
    _store_rule(request, {}, "create")


@route("PUT", f"{_RULES}/{{rule}}", _WRITE, _RULE | _EDIT)
def edit_rule(request: Request) -> None:
    known, name = _rules(request, "PUT"), request.params["rule"]
    _check_digest(request, known, "update HA rules failed")
    if name not in known:
        raise ApiError(f"update HA rules failed: HA rule '{name}' does not exist")
    _store_rule(request, known[name], "update")


def _store_rule(request: Request, before: Section, verb: str) -> None:
    state, name = request.state, request.params["rule"]
    if not _has_rules(request):
        raise ApiError(f"cannot {verb} ha rule: ha groups have not been migrated yet")
    rule = {key: value for key, value in _edited(request, before).items() if (key, value) != ("disable", "0")}
    own = _OF_TYPE[rule["type"]]
    for key in sorted(rule.keys() - {"comment", "disable", "resources", "type", *own}):
        raise ApiError(f"unexpected property '{key}'")
    if own[0] not in rule:
        raise ApiError(f"missing value for required option '{own[0]}'")
    if unmanaged := sorted(set(split_list(request.params.get("resources", ""))) - _resources(request).keys()):
        raise ApiError(f"{verb} ha rule failed: cannot use unmanaged resource(s) {', '.join(unmanaged)}.")
    if "nodes" in request.params and (unknown := sorted(ha_rules.priorities(rule).keys() - state.nodes.keys())):
        raise ApiError(f"{verb} ha rule failed: cannot use non-existent node(s) {', '.join(unknown)}.")
    rule["resources"] = ",".join(sorted(ha_rules.members(rule)))
    if flaws := ha_rules.flaws(state, state.ha_rules | {name: rule}, name):
        raise bad_parameters({"resources": ", ".join(flaws)})
    state.ha_rules[name] = rule
    ha.wake(state)


@route("DELETE", f"{_RULES}/{{rule}}", _WRITE, {"rule": _ID})
def remove_rule(request: Request) -> None:
    """It takes no digest, and a rule that is not there is no error."""
    _rules(request, "DELETE").pop(request.params["rule"], None)
    ha.wake(request.state)
