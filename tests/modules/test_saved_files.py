"""Public keys and CA files as Windows saves them."""

import ssl
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.account import parse_account
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.shared.route import parse_host_keys
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.endpoint import WinRmEndpoint, parse_pin
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.requirements import check_endpoint
from support.modules import vm, vm_failure

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ops@example\n"
CLONE = {"name": "a", "clone": "debian-13"}


def saved(text, encoding):
    return text.replace("\n", "\r\n").encode(encoding)


def looked_up(text, encoding):
    return saved(text, encoding).decode(errors="surrogateescape")


def account_keys(text):
    return parse_account({"account_keys": [text], "account": "a", "account_uid": None, "storage": "local"}).keys


def test_a_vms_key(pve):
    vm(pve, **CLONE, cloud_init={"ssh_keys": [KEY]})
    assert not vm(pve, **CLONE, cloud_init={"ssh_keys": [looked_up(KEY, "utf-8-sig") * 2]})["changed"]
    assert "UTF-16" in vm_failure(pve, **CLONE, cloud_init={"ssh_keys": [looked_up(KEY, "utf-16")]})["cause"]
    assert "empty file" in vm_failure(pve, **CLONE, cloud_init={"ssh_keys": [""]})["cause"]


@pytest.mark.parametrize(("parse", "text"), [(parse_host_keys, KEY), (account_keys, KEY), (parse_pin, "ab" * 32)])
def test_pins_and_the_node_accounts_key(parse, text):
    assert parse(looked_up(text, "utf-8-sig")) == parse(text)
    for encoding in ("utf-16", "utf-16-le"):
        with pytest.raises(Failure, match="UTF-16"):
            parse(looked_up(text, encoding))


@pytest.fixture
def authority(pve):
    return Path(pve.env["PROXMOX_CA_PATH"]).read_text()


def test_a_ca_file_with_a_byte_order_mark_is_read(pve, authority, tmp_path):
    (tmp_path / "saved").write_bytes(saved(authority, "utf-8-sig"))
    vm(pve, **CLONE, ca_path=str(tmp_path / "saved"))


def test_a_ca_file_that_cannot_be_read_is_named(pve, authority, tmp_path, monkeypatch):
    forms = {"wide": saved(authority, "utf-16"), "der": ssl.PEM_cert_to_DER_cert(authority), "empty": b""}
    for name, content in forms.items():
        (file := tmp_path / name).write_bytes(content)
        refused = vm_failure(pve, **CLONE, ca_path=str(file))
        assert (refused["code"], f"{file}, which is not whole PEM" in refused["cause"]) == ("invalid_option", True)
        with pytest.raises(Failure, match=r"ca_trust_path.*UTF-16"):
            check_endpoint(WinRmEndpoint("https", "127.0.0.1", 5986, verify=str(file)))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "wide"))
    monkeypatch.delitem(pve.env, "PROXMOX_CA_PATH")
    assert "REQUESTS_CA_BUNDLE" in vm_failure(pve, **CLONE)["cause"]
