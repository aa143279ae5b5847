"""Options as `ansible -a` gives them: all text, and often one level too high."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.options import refuse_unknown
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.validation import with_mappings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("cpu", "flags=+aes,-pcid,cores=2", {"flags": "+aes,-pcid", "cores": "2"}),
        ("cpu", "cores=2, sockets=1", {"cores": "2", "sockets": "1"}),
        ("cpu", '{"flags": ["+aes","-pcid"]}', {"flags": ["+aes", "-pcid"]}),
        ("cloud_init", r"password=a\,b user='c,d'", {"password": "a,b", "user": "c,d"}),
        ("nics", "slot=net0,trunks=10,20-29,slot=net1", [{"slot": "net0", "trunks": "10,20-29"}, {"slot": "net1"}]),
        ("disks", "size=40G,slot=scsi0", [{"slot": "scsi0", "size": "40G"}]),
    ],
)
def test_a_mapping_is_read_from_text(name, text, expected):
    assert with_mappings(VM.options, {name: text}) == {name: expected}


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("status", "stopped", "Did you mean state?"),
        ("memroy", "2G", "Did you mean memory?"),
        ("cores", "4", "cpu=cores=VALUE"),
        ("cpu.cores", "4", "cpu=cores=VALUE"),
        ("vlan", "20", "nics=slot=SLOT,vlan=VALUE"),
        ("scsi0.aio", "native", "config=scsi0.aio=VALUE"),
    ],
)
def test_an_unknown_option_is_told_its_place(name, value, words):
    with pytest.raises(Failure) as raised:
        refuse_unknown(VM.options, {name: value})
    assert words in raised.value.fix
