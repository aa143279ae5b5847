"""The fields that are checked before a write, held to the simulator's schema, which is held to Proxmox's."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.fields import forms_of
from lab.pve.schema.validation import problems
from lab.pve.schema.vm_keys import inner_keys

KEYS = (
    "ide0 sata0 scsi0 virtio0 net0 ipconfig0 hostpci0 usb0 agent audio0 cicustom ivshmem machine numa0 rng0 "
    "spice_enhancements vga virtiofs0 watchdog"
)
ELSEWHERE = {"file", "import-from", "size", "format", "media", "bps", "bps_rd", "bps_wr", "type"}
GONE = {"cyls", "heads", "secs", "trans"}
WORDS = (
    "0 1 2 3 4 31 32 64 65 512 513 4094 4095 65520 65521 -1 1.5 keep x ab a-b a/b a%20b ninechars 1-3 1;3 "
    "0x10de 0x5000c50015ea71ad 1234:abcd 0000:01:00.0 spice local:snippets/a.yml dhcp auto manual "
    "BC:24:11:00:00:01 01:24:11:00:00:01 192.0.2.1 192.0.2.1/24 2001:db8::1 2001:db8::1/64"
)
SAMPLES = (*WORDS.split(), "a b", "seventeen letters")


def schema_of(key):
    return {name.partition("@")[0]: rules for name, rules in inner_keys(key).items()}


@pytest.mark.parametrize("key", KEYS.split())
def test_the_known_fields_are_those_of_the_schema(key):
    schema = schema_of(key)
    settable = {name for name, rules in schema.items() if "alias" not in rules}
    assert settable - ELSEWHERE - GONE <= forms_of(key).keys() <= schema.keys()


@pytest.mark.parametrize("key", KEYS.split())
def test_a_field_takes_each_choice_and_nothing_that_proxmox_refuses(key):
    schema, wrong = schema_of(key), []
    # A serial is encoded, and has rules of its own.
    for name, form in (item for item in forms_of(key).items() if item[0] != "serial"):
        rules = {rule: value for rule, value in schema[name].items() if rule != "requires"}
        taken = list(filter(form.takes, (*SAMPLES, *rules.get("enum", ()))))
        assert taken and set(taken) >= set(rules.get("enum", ())), name
        wrong += [(name, text) for text in taken if problems({name: rules}, {name: text})]
    assert wrong == []
