"""What the cluster and its nodes say about themselves and their VMs."""

import random
from collections.abc import Iterable
from typing import Any

from ..cloud_init import NODE_NAMESERVER, NODE_SEARCH
from ..errors import bad_parameters
from ..qemu import NODE_CPUS, block_statistics
from ..request import Request
from ..routes import VM, needs, on_vm, route
from ..schema.fields import FLAG, VMID, choice
from ..state import State
from ..vm import Vm, memory_mib

Entry = dict[str, Any]

_RELEASES = {8: "8.4.21", 9: "9.2.11"}
_INTERFACE_TYPES = (
    "bridge bond eth alias vlan {}OVSBridge OVSBond OVSPort OVSIntPort vnet any_bridge any_local_bridge{}"
)


def shuffled(entries: Iterable[Any]) -> list[Any]:
    """Proxmox lists most things in the order of a Perl hash."""
    listed = list(entries)
    return random.sample(listed, len(listed))


@route("GET", "/version")
@route("GET", "/nodes/{node}/version")
def version(request: Request) -> Entry:
    release = _RELEASES[request.state.version]
    return {"version": release, "release": release.rpartition(".")[0], "repoid": "0123456789abcdef"}


@route("GET", "/cluster/status", needs("/", "Sys.Audit"))
def cluster_status(request: Request) -> list[Entry]:
    state = request.state
    cluster = {"type": "cluster", "id": "cluster", "name": "lab", "version": 3, "nodes": len(state.nodes)}
    nodes = [
        {
            "type": "node",
            "id": f"node/{name}",
            "name": name,
            "nodeid": number,
            "ip": spec.address,
            "level": "",
            "online": int(name not in request.offline_nodes),
            "local": int(name == request.answering_node),
        }
        for number, (name, spec) in enumerate(state.nodes.items(), 1)
    ]
    return (
        [cluster | {"quorate": int(2 * len(request.offline_nodes) < len(nodes))}, *shuffled(nodes)]
        if len(nodes) > 1
        else nodes
    )


@route("GET", "/cluster/nextid", fields={"vmid": VMID})
def next_id(request: Request) -> str:
    """Nothing is reserved, so callers in parallel get the same id."""
    taken = request.state.vms
    if "vmid" not in request.params:
        return str(next(vmid for vmid in range(100, 1_000_000) if vmid not in taken))
    if request.vmid in taken:
        raise bad_parameters({"vmid": f"VM {request.vmid} already exists"})
    return str(request.vmid)


@route("GET", "/cluster/resources", fields={"type": choice("vm storage node sdn")})
def resources(request: Request) -> list[Entry]:
    state = request.state
    kinds = {
        "vm": (vm_resource(request, vm) for vm in state.vms.values() if request.may(f"/vms/{vm.vmid}", "VM.Audit")),
        "node": (_node(request, name) | _node_in_ha(state, name) for name in state.nodes),
        "storage": (
            _storage_resource(request, node, name)
            for node in state.nodes
            for name, storage in state.storages.all.items()
            if storage.serves(node) and request.may(f"/storage/{name}", "Datastore.Audit")
        ),
    }
    wanted = request.params.get("type")
    return [entry for kind, entries in kinds.items() if wanted in (None, kind) for entry in shuffled(entries)]


def _node_in_ha(state: State, name: str) -> Entry:
    """The HA manager has a status for the nodes only once it has had something to do."""
    if not state.maintenance and not any(vm.ha_managed for vm in state.vms.values()):
        return {}
    return {"hastate": "maintenance" if name in state.maintenance else "unknown" if name in state.offline else "online"}


def vm_resource(request: Request, vm: Vm) -> Entry:
    """Only the id, node, lock, tags and pool are live. The rest is what pvestatd last saw, if it saw anything."""
    state = request.state
    entry: Entry = {"id": f"qemu/{vm.vmid}", "type": "qemu", "vmid": vm.vmid, "node": vm.node, "status": "unknown"}
    if stats := state.stats.get(vm.vmid):
        entry |= {key: value for key, value in stats.items() if key not in ("cpus", "lock", "pid", "tags")}
        entry |= {"maxcpu": stats["cpus"], "template": stats.get("template", 0)}
    entry |= {key: vm.config[key] for key in ("lock", "tags") if key in vm.config}
    entry |= {"hastate": vm.ha_state} if vm.ha_state else {}
    pool = state.access.pool_of(vm.vmid)
    return entry | ({"pool": pool} if pool and request.may(f"/pool/{pool}", "Pool.Audit") else {})


def _storage_resource(request: Request, node: str, name: str) -> Entry:
    storage = request.state.storages[name]
    # Thin volumes take up a small part of their size.
    used = sum(volume.size for volume in request.state.storages.volumes(node, name).values()) // 100
    seen = {"status": "available", "disk": used, "maxdisk": storage.capacity}
    return {
        "id": f"storage/{node}/{name}",
        "type": "storage",
        "node": node,
        "storage": name,
        "plugintype": storage.type,
        "content": ",".join(shuffled(storage.content)),
        "shared": int(storage.shared),
        **({"status": "unknown"} if node in request.state.offline else seen),
    }


@route("GET", "/nodes")
def nodes(request: Request) -> list[Entry]:
    return shuffled(_node(request, name) for name in request.state.nodes)


def _node(request: Request, name: str) -> Entry:
    state = request.state
    entry: Entry = {"id": f"node/{name}", "type": "node", "node": name, "level": ""}
    if name in request.offline_nodes:
        return entry | {"status": "offline"}
    if request.may(f"/nodes/{name}", "Sys.Audit"):
        running = [vm for vm in state.vms.values() if vm.node == name and vm.running]
        used = (2 << 30) + sum(memory_mib(vm.config.get("memory")) << 20 for vm in running)
        entry |= {
            "cpu": 0.01,
            "maxcpu": NODE_CPUS,
            "mem": used,
            "maxmem": state.hardware.memory_of(name),
            "uptime": 86400,
        }
    return entry | {"status": "online"}


@route("GET", "/nodes/{node}/dns", needs("/nodes/{node}", "Sys.Audit"))
def dns(request: Request) -> Entry:
    return {"search": NODE_SEARCH, "dns1": NODE_NAMESERVER}


@route(
    "GET",
    "/nodes/{node}/network",
    fields={
        "type@8": choice(_INTERFACE_TYPES.format("", "")),
        "type@9": choice(_INTERFACE_TYPES.format("fabric ", " include_sdn")),
    },
)
def network(request: Request) -> list[Entry]:
    """Bridges, and with them the node's address, are hidden from a caller without SDN rights on them or a VLAN."""
    address = request.state.nodes[request.node].address
    management = {"method": "static", "address": address, "netmask": "8", "cidr": f"{address}/8"}
    entries: list[Entry] = []
    for number, bridge in enumerate(request.state.bridges_of(request.node), 1):
        common = {"active": 1, "families": ["inet"], "method": "manual"}
        entries.append(common | {"iface": f"eno{number}", "type": "eth", "exists": 1})
        place = f"/sdn/zones/localnetwork/{bridge}"
        vlans = [path for path in request.state.access.acl if path.startswith(f"{place}/")]
        if any(request.may(path, "SDN.Audit", "SDN.Use") for path in (place, *vlans)):
            details = {"iface": bridge, "type": "bridge", "bridge_ports": f"eno{number}", "bridge_vlan_aware": 1}
            entries.append(common | details | {"autostart": 1} | (management if number == 1 else {}))
    wanted = request.params.get("type", "include_sdn")
    wanted = "bridge" if wanted.startswith("any_") else wanted
    return shuffled(entry for entry in entries if wanted in ("include_sdn", entry["type"]))


@route("GET", "/nodes/{node}/qemu", fields={"full": FLAG})
def node_vms(request: Request) -> list[Entry]:
    here = (vm for vm in request.state.vms.values() if vm.node == request.node)
    seen = (vm for vm in here if request.may(f"/vms/{vm.vmid}", "VM.Audit"))
    return shuffled(vm.status() | ({"qmpstatus": vm.qmp_status} if request.flag("full") else {}) for vm in seen)


@route("GET", f"{VM}/status/current", on_vm("VM.Audit"))
def vm_status(request: Request) -> Entry:
    vm = request.vm()
    status = vm.status()
    ha = {"managed": 1, "state": vm.ha_state} if vm.ha_managed else {"managed": 0}
    status |= {"blockstat": block_statistics(vm)} if vm.running else {}
    return status | {"qmpstatus": vm.qmp_status, "ha": ha} | ({"agent": 1} if vm.has_agent else {})
