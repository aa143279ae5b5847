"""Tables for sizes, config values, addresses and settings."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.properties import GIB, MIB, parse_size
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import parse_login, resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.addresses import reported_addresses
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.seed_names import is_seed_of, parse_iso
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.values import same
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.creation import rank_nodes

TOKEN = {"PROXMOX_HOST": "pve1", "PROXMOX_USER": "a@pve", "PROXMOX_TOKEN_ID": "ci", "PROXMOX_TOKEN_SECRET": "s3\n"}


@pytest.mark.parametrize("text", ["4G", "4GB", "4 GiB", "4g", 4096, "4096", "4096M", "0.00390625T"])
def test_spellings_of_a_size(text):
    assert parse_size("memory", text, MIB) == 4 * GIB


@pytest.mark.parametrize("text", ["", "0", "-1G", "4,5G", "+4G", "4 gigs", True])
def test_what_is_no_size(text):
    with pytest.raises(Failure, match="memory cannot be"):
        parse_size("memory", text, MIB)


@pytest.mark.parametrize(
    ("key", "left", "right", "equal"),
    [
        ("cpu", "host", "cputype=host", True),
        ("agent", "1", "enabled=true", True),
        ("agent", "1", "1,fstrim_cloned_disks=1", False),
        ("memory", "2048", "current=2048", True),
        ("net0", "virtio=bc:24:11:00:00:aa,bridge=a", "bridge=a,model=virtio,macaddr=BC:24:11:00:00:AA", True),
        ("scsi0", "s:v,backup=off,mbps=10", "file=s:v,mbps=10.0,backup=0", True),
        ("tags", "b a,a", "a;b", True),
        ("tags", "B", "b", False),
        ("cores", "02", "2", True),
        ("cpuunits", "20000", "10000", True),
        ("args", '"-no-hpet"', "-no-hpet", True),
        ("boot", "legacy=cdn,order=scsi0", "order=scsi0", True),
        ("tags", " ", None, True),
        ("description", "a \nb\n", "a\nb", True),
        ("sshkeys", "k%201%0A", "k%201", True),
        ("sshkeys", "%23%20ours%0Ak%201%0Ak%201", "k%201", True),
        ("sshkeys", "k%201%0Ak%202", "k%201", False),
        ("ipconfig0", "ip6=2001:DB8:0::05/64,gw6=FE80::1", "ip6=2001:db8::5/64,gw6=fe80::1", True),
        ("ipconfig0", "ip6=2001:db8::5/64", "ip6=2001:db8::5/48", False),
        ("nameserver", "2001:DB8:0::53,dns", "2001:db8::53 dns", True),
        ("startup", "order=01,up=05", "1,up=5", True),
        ("scsi0", "s:v,serial=01", "s:v,serial=1", False),
        ("boot", "order=scsi0;net0", "order=net0;scsi0", False),
        ("ciuser", "on", "1", False),
    ],
)
def test_values_compare_by_meaning(key, left, right, equal):
    assert same(key, left, right) == equal


def test_only_the_addresses_of_the_vms_own_nics_count_and_ipv4_leads():
    def interface(mac, *addresses):
        return {"hardware-address": mac, "ip-addresses": [{"ip-address": address} for address in addresses]}

    vm = Vm(100, "pve1", {"net0": "virtio=BC:24:11:00:00:01", "net1": "virtio=BC:24:11:00:00:02"})
    interfaces = [
        interface("02:42:00:00:00:09", "172.17.0.1"),
        interface("bc:24:11:00:00:02", "198.51.100.2"),
        interface("bc:24:11:00:00:01", "fe80::1%5", "2001:db8::1", "169.254.1.1", "192.0.2.1"),
        {"name": "down"},
    ]
    assert reported_addresses(vm, interfaces) == ["192.0.2.1", "198.51.100.2", "2001:db8::1"]


def test_nodes_get_new_vms_in_proportion_to_their_free_memory_and_a_full_one_none():
    free = {"big": 96 * GIB, "small": 32 * GIB, "full": GIB}
    chosen = [rank_nodes(f"web{number}", free, 2 * GIB)[0] for number in range(1000)]
    assert 700 < chosen.count("big") < 800 and "full" not in chosen


def test_version_1_seed_names_are_read():
    iso = "nas:iso/drawbridge-v1-100.6f1c0d2e-0123456789abcdef.89abcdef-un_0123456789ab.iso"
    assert (parse_iso(iso).instance_id, parse_iso(iso).parts) == ("0123456789abcdef.89abcdef", {"user", "network"})
    for volid in (iso, "local:snippets/drawbridge-v1-100.6f1c0d2e-web-01-user.yaml"):
        assert is_seed_of(volid, 100) and not is_seed_of(volid, 1000)


@pytest.mark.parametrize(
    ("options", "environment", "expected"),
    [
        ({}, TOKEN, ("pve1:8006", "a@pve!ci", "s3")),
        ({"api_host": "https://pve2:443/api2/json"}, TOKEN, ("pve2:443", "a@pve!ci", "s3")),
        ({"api_host": "::1"}, TOKEN, ("[::1]:8006", "a@pve!ci", "s3")),
        ({"api_token_id": "b@pam!x"}, TOKEN, ("pve1:8006", "b@pam!x", "s3")),
        ({"api_password": "pw"}, TOKEN, ("pve1:8006", "a@pve!ci", "s3")),
        ({"api_user": "root@pam", "api_password": "pw"}, TOKEN, ("pve1:8006", "root@pam", "pw")),
        (
            {},
            {"PROXMOX_VE_ENDPOINT": "https://[::1]:1/", "PROXMOX_VE_API_TOKEN": "t@pve!f=u"},
            ("[::1]:1", "t@pve!f", "u"),
        ),
        ({}, {**TOKEN, "PROXMOX_VE_ENDPOINT": "other"}, ("pve1:8006", "a@pve!ci", "s3")),
    ],
)
def test_settings_as_people_give_them(options, environment, expected):
    login = parse_login(resolve_settings(options, {}, environment))
    assert (login.address, login.identity, login.secret) == expected
