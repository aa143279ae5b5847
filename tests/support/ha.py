"""HA in the simulator, as its administrator sees it."""

from collections.abc import Mapping
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from support.fleet import planned
from support.modules import call
from support.waiting import until

HA = "/cluster/ha"


def host(site: Any, options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    """Run the task of an inventory's host, and expect success."""
    result = call(PROVISION, site.env, **{**options, **more})
    assert not result.get("failed"), result["msg"]
    return result


def member(number: int, **more: Any) -> dict[str, Any]:
    options = {"name": f"db{number}", "vmid": 100 + number, "node": f"pve{number}", "clone": "debian-13"}
    return options | {"owner": "lab", "ha": True, "spread": "db"} | more


def steps_of(site: Any, fleet: list[dict[str, Any]]) -> list[list[str]]:
    result = planned(site, fleet)
    assert result["problems"] == []
    return [[step["kind"] for step in entry["steps"]] for entry in result["plan"]["vms"]]


def resources(site: Any) -> dict[str, dict[str, Any]]:
    return {each["sid"]: each for each in site.cluster.call("GET", f"{HA}/resources")}


def rules(site: Any) -> dict[str, dict[str, Any]]:
    """On 8, the groups, with their members under `resources` as a rule has them."""
    if site.cluster.call("GET", "/version")["version"].startswith("9"):
        return {each["rule"]: each for each in site.cluster.call("GET", f"{HA}/rules")}
    groups = {each["group"]: each for each in site.cluster.call("GET", f"{HA}/groups")}
    for name, group in groups.items():
        group["resources"] = ",".join(sorted(sid for sid, each in resources(site).items() if each.get("group") == name))
    return groups


def members(site: Any) -> list[str]:
    return sorted(each["resources"] for each in rules(site).values())


def prefer(site: Any, sid: str, nodes: str, *, failback: bool = True) -> None:
    """Give a resource a user's own group or rule, named `home`."""
    cluster = site.cluster
    if cluster.version == 8:
        cluster.call("POST", f"{HA}/groups", group="home", nodes=nodes, nofailback=not failback)
        cluster.call("PUT", f"{HA}/resources/{sid}", group="home")
    else:
        cluster.call("PUT", f"{HA}/resources/{sid}", failback=failback)
        cluster.call("POST", f"{HA}/rules", rule="home", type="node-affinity", resources=sid, nodes=nodes)


def at_rest(site: Any) -> None:
    """Wait until the manager has had a round, and has done all that it wants to."""
    state = site.cluster.state
    with state.locked():
        state.pause(2 * state.timing["ha"] + 0.02)
    until(lambda: not state.ha_at_work)


def tasks(site: Any, kind: str) -> int:
    return sum(task.type == kind for task in list(site.cluster.state.tasks.values()))
