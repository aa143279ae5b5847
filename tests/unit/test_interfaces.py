"""Which of the addresses in a guest agent's answer are the guest's."""

from ipaddress import ip_interface

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.addresses import reported_addresses
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap import actual, network

NIC0, NIC1, OTHER = "bc:24:11:00:00:01", "bc:24:11:00:00:02", "6a:00:00:00:00:09"


def link(name, *addresses, mac=OTHER):
    parts = [each.partition("/") for each in addresses]
    entries = [{"ip-address": address, "prefix": int(prefix)} for address, _slash, prefix in parts]
    return {"name": name, **({"hardware-address": mac} if mac else {}), "ip-addresses": entries}


LOOPBACK = link("lo", "127.0.0.1/8", "::1/128", mac="00:00:00:00:00:00")
PORT, WAITING = link("eth0", mac=NIC0), link("eth0", "fe80::1/64", mac=NIC0)


def found(*interfaces, **config):
    vm = Vm(100, "pve1", {"net0": f"virtio={NIC0.upper()}", "ide2": "s:vm-100-cloudinit,media=cdrom", **config})
    return reported_addresses(vm, [LOOPBACK, *interfaces])


@pytest.mark.parametrize("nic", [[PORT], [WAITING], []], ids=["port", "link-local", "unlisted"])
@pytest.mark.parametrize("name", ["br0", "br-lan", "vmbr0", "bond0", "bond0.20", "vlan20", "vEthernet (External)"])
def test_an_address_on_what_is_built_on_the_nic_is_found(nic, name):
    outer = link(name, "fe80::9/64", "2001:db8::7/64", "192.0.2.7/24")
    assert found(link("docker0", "172.17.0.1/16"), *nic, outer) == ["192.0.2.7", "2001:db8::7"]


def test_any_other_name_counts_only_beside_a_nic_without_any_address():
    assert found(PORT, link("lan", "192.0.2.7/24")) == ["192.0.2.7"]
    assert found(WAITING, link("lan", "192.0.2.7/24")) == []


INNER_NAMES = (
    "docker0 docker_gwbridge br-0123456789ab cni0 cni-podman0 podman1 virbr0 lxdbr0 lxcbr0 incusbr0 flannel.1 weave "
    "cilium_host vxlan.calico kube-ipvs0 ovn-k8s-mp0 veth1a2b wg0 tap0 tailscale0 ztabcdef"
)


@pytest.mark.parametrize(
    "inner",
    [
        *(link(name, "10.9.0.7/24") for name in INNER_NAMES.split()),
        *(link(name, "10.9.0.7/24") for name in ("vEthernet (Default Switch)", "vEthernet (nat)", "OpenVPN TAP")),
        link("br0", "10.9.0.1/24", "fd00::7/64"),
        link("vEthernet (Standardswitch)", "172.20.16.1/20"),
        link("backend", "fd00::1/64"),
        link("service", "10.9.0.7/32"),
        link("backend", "10.9.0.7/24", mac="02:42:00:00:00:01"),
        link("office", "10.9.0.7/24", mac=None),
        link("office", "10.9.0.7/24", mac="00:00:00:00:00:00"),
    ],
    ids=lambda each: each["name"],
)
def test_an_inner_network_is_not_taken_while_the_real_address_is_yet_to_come(inner):
    assert found(PORT, link("br1"), inner) == []


def test_nothing_is_added_to_nics_that_have_their_addresses():
    assert found(link("eth0", "192.0.2.7/24", mac=NIC0), link("br0", "10.9.0.7/24", "fd00::7/64")) == ["192.0.2.7"]


def test_a_bridge_ranks_as_the_nic_that_it_stands_in_for():
    second = {"net1": f"virtio={NIC1}"}
    bridge = link("br0", "192.0.2.7/24")
    assert found(PORT, link("eth1", "10.0.0.7/8", mac=NIC1), bridge, **second) == ["192.0.2.7", "10.0.0.7"]
    assert found(link("eth0", "10.0.0.7/8", mac=NIC0), bridge, **second) == ["10.0.0.7", "192.0.2.7"]
    assert found(link("eth0", "2001:db8::7/64", mac=NIC0), bridge) == ["192.0.2.7", "2001:db8::7"]


def test_a_declared_address_needs_no_other_sign():
    assert found(WAITING, link("lan", "192.0.2.1/24"), ipconfig0="ip=192.0.2.1/24") == ["192.0.2.1"]
    assert found(WAITING, link("docker0", "192.0.2.1/24"), ipconfig0="ip=192.0.2.1/24") == []


def test_a_prefix_that_windows_does_not_know_costs_no_address():
    assert found(link("Ethernet", "192.0.2.7/-1", mac=NIC0)) == ["192.0.2.7"]


def test_windows_bootstrap_goes_by_the_same_rules():
    def adapter(name, address):
        return actual.Adapter(1, addresses=[actual.Address(ip_interface(address))], name=name)

    adapters = {"00:15:5D:00:00:01": adapter("OpenVPN TAP", "10.9.0.7/24")}
    adapters["00:15:5D:00:00:02"] = adapter("vEthernet (External)", "192.0.2.7/24")
    state = actual.WindowsState("WIN", "WIN", adapters=adapters)
    assert network.usable_addresses(network.Wanted("WIN"), state, {"net0": NIC0.upper()}) == ["192.0.2.7"]


def test_an_inner_network_is_known_without_its_usual_gateway_or_prefix():
    docker = link("br-app", "172.30.0.254/24", mac="02:42:aa:bb:cc:dd")
    assert found(WAITING, docker, link("vEthernet (K8sNAT)", "192.168.100.1/-1")) == []
