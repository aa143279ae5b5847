"""A wrong name or shape in a VM's options is answered with the right one, or with none."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.foreign_names import (
    FOREIGN_NAMES,
    PROXMOX_FIELDS,
    PROXMOX_KEYS,
)
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.hints import is_proxmox_key, meant, rows_by_path
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.spelling import slips
from ansible_collections.drawbridge.proxmox.plugins.module_utils._image.module import IMAGE
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.fields import PLAIN_FORMS, forms_of
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import ENTRY
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.validation import parse_options
from lab.pve.schema.vm_keys import config_keys, inner_keys

ROWS = rows_by_path(VM.all_options)
OTHERS = [rows_by_path(options) for options in (SNAPSHOT.options, IMAGE.options, ENTRY)]
KEYS = {**config_keys(8), **config_keys(9)}
# Proxmox keeps these for itself.
BOOKKEEPING = {"lock", "meta", "parent", "runningcpu", "runningmachine", "snaptime", "vmstate"}
WITH_FIELDS = "scsi0 ide0 sata0 virtio0 net0 ipconfig0 efidisk0 tpmstate0 vga agent machine"
DEVICES = {"disks": ("scsi0", "ide0"), "nics": ("net0",), "pci": ("hostpci0",), "usb": ("usb0",), "cpu": ("cpu",)}


def refusal(**options):
    (failure,) = parse_options({"name": "a", **options})[1]
    return f"{failure.cause} {failure.fix}"


@pytest.mark.parametrize(
    ("place", "names", "paths"),
    [
        ("", "cores cpu.cores cpu_cores coers cpu.coers cpus", "cpu.cores"),
        ("", "onboot onBoot on-boot", "on_boot"),
        ("", "net0 net12 nic network_device network_adapters", "nics"),
        ("", "ipconfig0 ip ip_config", "nics.ip"),
        ("", "ciuser user cloud_init_user", "cloud_init.user"),
        ("", "sshkeys ssh_key", "cloud_init.ssh_keys"),
        ("", "disk scsi0 dsiks", "disks"),
        ("", "datastore_id", "storage"),
        ("", "tag", "tags"),
        ("", "vga", "display"),
        ("", "hotplug", "config.hotplug"),
        ("", "cpu.hidden", "config.cpu.hidden"),
        ("", "mapping", "pci.mapping usb.mapping"),
        ("nics", "tag vlan_id valn", "nics.vlan"),
        ("nics", "brige brdige bridg", "nics.bridge"),
        ("nics", "type", "nics.model"),
        ("disks", "datastore_id pool", "disks.storage"),
        ("disks", "name interface", "disks.slot"),
        ("disks", "werror", "config.SLOT.werror"),
        ("cpu", "memory", "memory"),
        ("cpu", "cputype model", "cpu.type"),
        ("cloud_init", "ip ipconfig0", "nics.ip"),
        ("cloud_init", "packages userdata", "cloud_init.user_data"),
        ("startup", "up startup_delay", "startup.up_delay"),
        ("startup", "shutdown_timeout", "startup.down_delay"),
        ("pci", "id", "pci.slot pci.mapping"),
        ("efi_disk", "file_format", ""),
        ("", "mode role count host port purge update force foo.bar", ""),
        ("disks", "type bridge mount", ""),
        ("nics", "size", ""),
        ("cloud_init", "type", ""),
    ],
)
def test_what_was_meant(place, names, paths):
    assert {name: meant(ROWS, place, name) for name in names.split()} == dict.fromkeys(names.split(), paths.split())


def test_the_value_decides_between_two_meanings():
    assert [meant(ROWS, "", "template", value) for value in ("debian-13", True)] == [["clone"], ["state"]]


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [("a", "a", 0), ("ab", "ba", 1), ("abc", "ac", 1), ("abc", "axc", 1), ("abcd", "badc", 2), ("abcd", "", 3)],
)
def test_slips_are_counted_up_to_one_more_than_the_most(one, other, count):
    assert slips(one, other, 2) == slips(other, one, 2) == count


@pytest.mark.parametrize("path", FOREIGN_NAMES)
def test_each_foreign_name_is_no_option_and_leads_to_one(path):
    outer, _dot, key = path.partition(".")
    rows = next(each for each in (ROWS, *OTHERS) if (outer if outer in ("config", "vm") else path) in each)
    assert outer != "vm" or key in ROWS
    assert outer != "config" or key in KEYS or key.removeprefix("SLOT.") in forms_of("scsi0")
    for written in FOREIGN_NAMES[path].split():
        place, dot, name = written.replace("#", "0").rpartition(".")
        place = place or (path.rpartition(".")[0] if dot else "")
        assert f"{place}.{name}".lstrip(".") not in rows
        assert path in meant(rows, place, name), written


def test_every_key_of_proxmox_is_known_and_leads_somewhere():
    assert {key for key in KEYS if not is_proxmox_key(key)} <= BOOKKEEPING
    assert {key.replace("#", "0") for key in PROXMOX_KEYS} <= KEYS.keys()
    assert [key for key in PROXMOX_KEYS if key not in ROWS and not meant(ROWS, "", key.replace("#", "0"))] == []


@pytest.mark.parametrize("place", DEVICES)
def test_every_field_of_a_device_leads_somewhere(place):
    fields = {name for key in DEVICES[place] for name in forms_of(key)}
    assert set(PROXMOX_FIELDS.get(place, ())) <= fields
    assert [name for name in fields if f"{place}.{name}" not in ROWS and not meant(ROWS, place, name)] == []


@pytest.mark.parametrize("key", ["ostype", "scsihw"])
def test_a_plain_key_takes_what_proxmox_does(key):
    assert set(PLAIN_FORMS[key].wording.removeprefix("one of ").split(", ")) == set(KEYS[key]["enum"])


@pytest.mark.parametrize("key", WITH_FIELDS.split())
def test_unset_takes_every_field_that_a_key_can_have(key):
    stored = {name.partition("@")[0] for name, rules in inner_keys(key).items() if "alias" not in rules}
    fields = stored - {"file", "import-from"}
    assert parse_options({"name": "a", "unset": [f"{key}.{name}" for name in fields]})[1] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cores": 2}, "Did you mean cpu.cores? Write it as cpu: {cores: VALUE}"),
        ({"nics": [{"slot": "net0", "brige": "a"}]}, "no option nics.brige. Did you mean nics.bridge?"),
        ({"cpu": {"memory": 1}}, "Did you mean memory? It belongs beside cpu"),
        ({"cpu": {"threads": 1}}, "Use one of: cores, flags, numa, sockets, type."),
        ({"ansible_user": "ops"}, "Put it beside provision_vm"),
        ({"cpu": "host"}, "cpu takes a mapping of options."),
        ({"cloud_init": [{"user": "a"}]}, "with no dash"),
        ({"disks": {"scsi0": {"size": 8}}}, "disks is not a list of mappings."),
        ({"disks": ["scsi0"]}, "disks is not a list of mappings."),
        ({"disks": [{"slot": "scsi0"}, {"size": 8}]}, "Entry 2 of disks has no slot."),
        ({"description": {"a": None}}, "description cannot be a mapping."),
        ({"node": ["pve1", "pve2"]}, "node cannot be a list."),
        ({"tags": {"a": 1}}, "tags is not a list"),
        ({"cpu": {"cores": "two"}}, "cpu.cores cannot be 'two'. Give a whole number."),
        ({"cpu": {"cores": 0}}, "from 1 up"),
        ({"state": "running"}, "state cannot be 'running'. Give one of: present, started"),
        ({"ostype": "linux"}, "Give one of l26"),
        ({"ostype": "win12"}, "For a value of a newer Proxmox VE, give ostype in config."),
        ({"machine": "i440fx"}, "Give q35, pc"),
        ({"display": "vnc"}, "display cannot be 'vnc'"),
        ({"unset": ["net0.tga"]}, "Did you mean net0.tag?"),
        ({"unset": ["net0.colour"]}, "It has: bridge"),
        ({"unset": ["on_boot"]}, "Did you mean onboot?"),
        ({"unset": ["firmware"]}, "Did you mean bios?"),
        ({"config": {"hotplgu": 1}}, "Did you mean hotplug?"),
    ],
)
def test_the_refusal_names_the_cause_and_the_fix(options, words):
    assert words in refusal(**options)


def test_a_key_that_a_newer_proxmox_may_have_passes():
    assert parse_options({"name": "a", "config": {"quantum": 1, "ostype": "win12"}, "unset": ["flux0"]})[1] == []


def test_the_rest_of_a_vm_is_checked_unless_the_wrong_option_says_which_vm_it_is():
    assert [parse_options({"name": "a", name: "2"})[0] is None for name in ("cores", "clone_vm")] == [False, True]
