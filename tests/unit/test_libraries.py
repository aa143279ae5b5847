"""A library that is too old is refused by name, and the pin does not depend on that."""

import shlex
from pathlib import Path

import pytest
from requests.adapters import HTTPAdapter

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.libraries import LIBRARIES, _version, require
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve import client
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.password import hashed
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.iso import build_iso
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.requirements import check_transports
from lab.pve import standalone
from support.modules import vm_failure

ABSENT = {"name": "web01", "state": "absent"}


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Puts a package's metadata with another version ahead of the installed one."""

    def install(package, version):
        record = tmp_path / version / f"{package.replace('-', '_')}-{version}.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        monkeypatch.syspath_prepend(record.parent)
        _version.cache_clear()

    yield install
    _version.cache_clear()


@pytest.fixture
def pve(tmp_path):
    with standalone(tmp_path) as site:
        yield site


def test_the_bounds_are_those_of_requirements_txt():
    written = (Path(__file__).parents[2] / "requirements.txt").read_text().split()
    assert written == [package + bounds for package, (_module, bounds) in LIBRARIES.items()]
    require(*LIBRARIES)


@pytest.mark.parametrize(
    ("package", "version"), [("urllib3", "1.26.20"), ("requests", "2.9.1"), ("proxmoxer", "2.0.1")]
)
def test_an_old_library_sends_nothing_and_gives_the_command(pve, pretend, package, version):
    pretend(package, version)
    result = vm_failure(pve, **ABSENT)
    assert (result["code"], pve.requests()) == ("missing_library", [])
    assert f"{package} is at {version}" in result["cause"]
    assert shlex.split(result["fix"])[-2:] == ["install", package + LIBRARIES[package][1]]


@pytest.mark.parametrize(
    ("package", "version", "use"),
    [
        ("paramiko", "2.12.0", lambda: Gateway({"ssh_config": "none"}).node("127.0.0.1").describe()),
        ("passlib", "1.7.1", lambda: hashed("password", seed="web01")),
        ("pycdlib", "1.12.0", lambda: build_iso("", {})),
        ("pywinrm", "0.4.3", lambda: check_transports(["ntlm"])),
        ("requests-ntlm", "1.1.0", lambda: check_transports(["ntlm"])),
        ("pyspnego", "0.5.0", lambda: check_transports(["credssp", "ntlm"])),
    ],
)
def test_an_old_library_is_refused_where_it_is_needed(pretend, package, version, use):
    pretend(package, version)
    with pytest.raises(Failure, match=f"{package} is at {version}") as refused:
        use()
    assert refused.value.code == "missing_library"


def test_the_pin_holds_with_a_requests_that_chooses_its_pool_by_the_url_alone(pve, monkeypatch):
    def by_url(adapter, request, *_arguments, **_options):
        return adapter.poolmanager.connection_from_url(request.url)

    monkeypatch.setattr(HTTPAdapter, "get_connection_with_tls_context", by_url, raising=False)
    result = vm_failure(pve, **ABSENT, api_fingerprint="AB" * 32)
    assert (result["code"], pve.requests()) == ("api_certificate_untrusted", [])


def test_a_requests_that_passed_the_pin_by_would_trust_nobody(pve, monkeypatch):
    monkeypatch.delattr(client._ProxmoxTls, "cert_verify")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", pve.env["PROXMOX_CA_PATH"])
    vm_failure(pve, **ABSENT, api_fingerprint="AB" * 32)
    assert pve.requests() == []
