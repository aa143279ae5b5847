"""The vm_info module against the simulator."""

import json
import threading
import time
from dataclasses import dataclass, field

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm_info.module import VM_INFO
from support.ansible import playbook
from support.modules import both_versions, call, vm, writes


def create(site, vmid, name, node="pve1", running=False, **config):
    site.cluster.call("POST", f"/nodes/{node}/qemu", vmid=vmid, name=name, **config)
    if running:
        site.cluster.call("POST", f"/nodes/{node}/qemu/{vmid}/status/start")


def info(site, **options):
    result = call(VM_INFO, site.env, **options)
    assert not result.get("failed"), result["msg"]
    assert not result["changed"]
    return result


def ids(site, **options):
    return [each["vmid"] for each in info(site, **options)["vms"]]


def test_the_short_listing_has_a_line_for_each_vm(pve):
    create(pve, 100, "web", node="pve2", running=True, tags="prod;web")
    result = info(pve, short=True, name=["web", "debian-13"])
    assert "vms" not in result
    assert result["listing"] == [
        "VMID  NAME       NODE  STATUS    TAGS",
        "100   web        pve2  running   prod,web",
        "9000  debian-13  pve1  template  -",
    ]


@dataclass
class Guest:
    """Gives one answer for its interfaces, and notes how many are asked at once."""

    interfaces: object
    seconds: float = 0
    asking: set = field(default_factory=set)
    most_at_once: int = 0

    def agent(self, command, _arguments):
        self.asking.add(threading.get_ident())
        self.most_at_once = max(self.most_at_once, len(self.asking))
        time.sleep(self.seconds)
        self.asking.remove(threading.get_ident())
        return self.interfaces if command == "guest-network-get-interfaces" else {}

    def power_off(self):
        pass


MAC = "BC:24:11:00:00:01"


def create_with_agent(site, vmid, guest, **config):
    create(site, vmid, f"vm{vmid}", running=True, agent=1, net0=f"virtio={MAC},bridge=vmbr0", **config)
    site.cluster.state.vms[vmid].guest = guest


def interface(mac, *addresses):
    return {"name": "if", "hardware-address": mac.lower(), "ip-addresses": [{"ip-address": each} for each in addresses]}


def test_filters_see_vms_that_the_cluster_listing_does_not_know_yet(pve):
    pve.cluster.set_timing(stats=600)
    pve.cluster.call("POST", "/pools", poolid="shop")
    create(pve, 100, "web1", running=True, tags="Prod;web", pool="shop")
    create(pve, 101, "web2", "pve2", tags="web")
    create(pve, 102, "db1", "pve2", tags="prod")
    assert not any("name" in each for each in pve.cluster.call("GET", "/cluster/resources") if each.get("vmid") == 100)
    for filters, expected in [
        ({}, [100, 101, 102, 9000, 9001]),
        ({"name": "web*"}, [100, 101]),
        ({"name": ["web[2-9]", "db1"]}, [101, 102]),
        ({"name": "web"}, []),
        ({"vmid": 101}, [101]),
        ({"vmid": []}, []),
        ({"node": "pve2", "tags": "prod"}, [102]),
        ({"pool": "shop"}, [100]),
        ({"tags": ["PROD", "web"]}, [100]),
        ({"tags": []}, []),
        ({"status": "running"}, [100]),
        ({"template": True}, [9000, 9001]),
        ({"template": False, "status": "stopped"}, [101, 102]),
    ]:
        assert ids(pve, **filters) == expected, filters
    assert writes(pve) == []


def test_a_vm_that_stands_still_is_not_running_and_its_agent_is_not_asked(pve):
    states = ["running", "paused", "suspended", "io-error"]
    for vmid, state in enumerate(states, 100):
        create_with_agent(pve, vmid, Guest([]))
        pve.cluster.halt(vmid, state)
    create(pve, 104, "backed-up")
    pve.cluster.set_backup(104, True)
    assert [each["status"] for each in info(pve, template=False)["vms"]] == [*states, "stopped"]
    assert {each["path"].split("/")[4] for each in pve.requests() if "/agent/" in each["path"]} == {"100"}
    assert (ids(pve, status="running"), ids(pve, status="io-error")) == ([100], [103])


def test_a_reused_id_does_not_answer_to_its_old_name(pve):
    create(pve, 100, "old")
    pve.cluster.refresh_stats()
    pve.cluster.call("DELETE", "/nodes/pve1/qemu/100")
    create(pve, 100, "new")
    assert (ids(pve, name="old"), ids(pve, name="new")) == ([], [100])


def test_the_config_is_parsed_and_holds_no_password(pve):
    secrets = {"cipassword": "Plain-text-1", "args": "-spice password=Plain-text-1"}
    hardware = {"scsi0": "local-lvm:8,serial=0042", "net0": f"virtio={MAC},bridge=vmbr0,tag=20", "memory": 2048}
    create(pve, 100, "123", running=True, ostype="win11", **hardware, **secrets)
    pve.cluster.call("PUT", "/nodes/pve1/qemu/100/config", cores=4)
    [found] = info(pve, vmid=100, check=True)["vms"]
    assert (found["os"], found["pending"]) == ("windows", ["cores"])
    assert (found["config"]["name"], found["config"]["cores"]) == ("123", 4)
    assert (found["config"]["memory"], found["config"]["scsi0"]["serial"]) == ({"current": 2048}, "0042")
    assert found["nics"] == [{"slot": "net0", "model": "virtio", "mac": MAC, "bridge": "vmbr0", "vlan": 20}]
    assert [(disk["slot"], disk["storage"], disk["size"]) for disk in found["disks"]] == [
        ("scsi0", "local-lvm", 8 << 30)
    ]
    assert "Plain-text-1" not in json.dumps(found)
    assert secrets.keys().isdisjoint(found["config"])


def test_the_owner_is_read_from_the_mark(pve):
    mine = vm(pve, name="mine", clone="debian-13", owner="shop", description="Notes")["vmid"]
    pve.cluster.call("POST", f"/nodes/pve1/qemu/{mine}/clone", newid=200, name="copy")
    create(pve, 201, "future", description="drawbridge.proxmox: v99 owner=shop")
    result = info(pve, owner="shop")
    assert [(each["name"], each["description"]) for each in result["vms"]] == [("mine", "Notes")]
    assert "version 99" in result["warnings"][0]


@both_versions
def test_addresses_come_from_the_agent_and_else_from_the_config(pve):
    static = {"ide2": "local-lvm:cloudinit", "ipconfig0": "ip=127.0.0.9/8"}
    docker = interface("02:42:00:00:00:01", "127.17.0.1")
    create_with_agent(pve, 100, Guest([docker, interface(MAC, "fe80::1", "127.0.0.5")]), **static)
    create_with_agent(pve, 101, None, **static)
    create_with_agent(pve, 102, Guest([interface(MAC, "not an address")]))
    result = info(pve, template=False)
    found = [(each["addresses"], each["address_source"]) for each in result["vms"]]
    assert found == [(["127.0.0.5"], "agent"), (["127.0.0.9"], "config"), ([], None)]
    assert "vm101 (VM 101), vm102 (VM 102)" in result["warnings"][0]
    mark = len(pve.requests())
    assert info(pve, vmid=100, ask_agents=False)["vms"][0]["addresses"] == ["127.0.0.9"]
    assert not any("/agent/" in each["path"] for each in pve.requests()[mark:])


def test_slow_agents_leave_a_worker_free_and_a_vm_costs_two_requests(pve):
    guest = Guest([interface(MAC, "127.0.0.5")], seconds=0.05)
    for vmid in range(100, 108):
        create_with_agent(pve, vmid, guest)
    assert len(ids(pve, template=False)) == 8
    assert guest.most_at_once == 2
    assert len(pve.requests()) == 5 + 2 * 8


@both_versions
def test_missing_privileges_are_warnings(pve):
    pve.cluster.call("POST", "/pools", poolid="shop")
    create_with_agent(pve, 100, Guest([]), pool="shop")
    pve.cluster.grant(pve.env["PROXMOX_USER"], ["VM.Audit"], "/")
    assert ("VM.Monitor" if pve.cluster.version == 8 else "VM.GuestAgent.Audit") in info(pve)["warnings"][0]
    assert "Pool.Audit" in info(pve, pool="shop")["warnings"][0]
    pve.cluster.grant(pve.env["PROXMOX_USER"], [], "/")
    assert "VM.Audit" in info(pve)["warnings"][0]


@pytest.mark.parametrize("fails_at", [None, "/nodes/pve2/qemu$", "/nodes/pve2/qemu/101/"])
def test_an_offline_node_is_a_warning(pve, fails_at):
    create(pve, 100, "up")
    create(pve, 101, "down", "pve2")
    if fails_at:
        pve.cluster.inject("GET", fails_at, status=595, message="No route to host")
    else:
        pve.cluster.set_node_online("pve2", False)
    result = info(pve, template=False)
    assert [(each["vmid"], each["status"]) for each in result["vms"]] == [(100, "stopped"), (101, "unknown")]
    assert result["offline_nodes"] == ["pve2"]
    assert "pve2 is offline" in result["warnings"][0]
    assert "VM 101" in result["warnings"][0]


def test_a_vm_that_is_not_where_it_was_listed_is_looked_for_again(pve):
    create(pve, 100, "moving")
    pve.cluster.inject("GET", "/100/pending", status=500, message="Configuration file '100.conf' does not exist")
    assert ids(pve, name="moving") == [100]


def test_an_unknown_node_is_refused(pve):
    assert call(VM_INFO, pve.env, node="pve9")["code"] == "node_not_found"


def test_through_ansible_in_process_and_as_a_process(pve):
    create(pve, 100, "web", description="{{ 6 * 7 }}")
    steps = [
        step
        for variables in ({}, {"proxmox_in_process": False})
        for step in (
            {"drawbridge.proxmox.vm_info": {"name": "w*"}, "register": "found", "vars": variables},
            {"debug": {"msg": "{{ found.vms[0].description }}"}},
        )
    ]
    run = playbook(pve.env, [{"hosts": "localhost", "gather_facts": False, "tasks": steps}])
    assert [each.status for each in run.results] == ["ok"] * 4, run.output
    assert run.results[0].result["vms"] == run.results[2].result["vms"]
    assert run.results[1].result["msg"] == run.results[3].result["msg"] == "{{ 6 * 7 }}"
