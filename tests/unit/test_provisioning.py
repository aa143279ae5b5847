"""From a host's provision_vm to options of the vm module."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.provisioning import vm_options


@pytest.mark.parametrize("owner", [None, "", "  "])
def test_a_missing_owner_is_refused_with_the_line_to_add(owner):
    with pytest.raises(Failure) as refusal:
        vm_options({"clone": "debian-13"}, "db01", owner, wait=True, bootstraps=False)
    assert refusal.value.code == "invalid_option"
    assert "provision_owner is required" in str(refusal.value)
    assert "`provision_owner: drawbridge`" in refusal.value.fix
