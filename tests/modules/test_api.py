"""Reaching the API and logging in."""

import ssl
import subprocess
from contextlib import closing
from itertools import product
from types import SimpleNamespace

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from lab.pve import serve
from support.forks import cluster_of
from support.modules import both_versions, in_this_process, vm, vm_failure, writes
from support.ports import closed_port

ABSENT = {"name": "web01", "state": "absent"}


@pytest.fixture
def own_ca(pve, tmp_path):
    """The API behind a CA like a real cluster's, which has no key usage extension."""

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)

    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl(f"req -x509 {key} -keyout own-ca.key -out own-ca.pem -subj /CN=cluster")
    node = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    openssl(f"req -x509 {key} -keyout node.key -out node.pem -subj /CN=pve1 -CA own-ca.pem -CAkey own-ca.key {node}")
    with closing(serve(pve.cluster, "127.0.0.1", 0, tmp_path / "node.pem", tmp_path / "node.key", None)) as server:
        yield {"api_port": server.port, "ca_path": str(tmp_path / "own-ca.pem")}


def test_a_clusters_own_ca_is_accepted_for_a_token_and_a_password(pve, own_ca):
    assert vm(pve, **ABSENT, **own_ca)["status"] == "absent"
    assert vm(pve, name="web01", **own_ca, api_user="root@pam", api_password=pve.root_password)["changed"]


def test_the_chain_and_the_name_are_verified_unless_that_is_switched_off(pve, own_ca):
    other_ca, other_name = {"api_port": own_ca["api_port"]}, {**own_ca, "api_host": "localhost"}
    for wrong in (other_ca, other_name):
        assert vm_failure(pve, **ABSENT, **wrong)["code"] == "api_certificate_untrusted"
        assert vm(pve, **ABSENT, **wrong, validate_certs=False)["status"] == "absent"
    del pve.env["PROXMOX_CA_PATH"]
    assert vm_failure(pve, **ABSENT)["code"] == "api_certificate_untrusted"


@both_versions
def test_a_password_logs_in_once_and_a_wrong_one_is_sent_once(pve):
    pve.cluster.set_timing(unauthorized=0)
    vm(pve, name="web01", api_user="root@pam", api_password=pve.root_password)
    assert vm_failure(pve, **ABSENT, api_user="root@pam", api_password="wrong")["code"] == "api_auth_failed"
    assert [each["status"] for each in pve.requests() if each["path"] == "/access/ticket"] == [200, 401]
    assert len(writes(pve)) == 1


def test_a_closed_port_is_named(pve):
    with closed_port() as port:
        result = vm_failure(pve, **ABSENT, api_port=port)
    assert result["code"] == "api_unreachable"
    assert f"127.0.0.1:{port}" in result["cause"] and "refused" in result["cause"]


def test_the_error_shows_a_fingerprint_that_pins_the_certificate(pve, own_ca, tmp_path):
    untrusted = {**ABSENT, "api_port": own_ca["api_port"]}
    line = subprocess.check_output(
        ["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", tmp_path / "node.pem"]
    )
    real = line.decode().partition("=")[2].strip()
    assert f"proxmox_api_fingerprint: '{real}'" in vm_failure(pve, **untrusted)["fix"]
    for spelling in (real, real.lower().replace(":", ""), line.decode(), f"SHA256:{real}"):
        assert vm(pve, **untrusted, api_fingerprint=spelling)["status"] == "absent"
    assert vm_failure(pve, **untrusted, api_fingerprint=real[:-3])["code"] == "invalid_option"


@pytest.mark.parametrize("login", [{}, {"api_user": "root@pam", "api_password": "secret"}], ids=["token", "password"])
@pytest.mark.parametrize("validate", [True, False])
def test_another_certificate_than_the_pinned_one_gets_no_credentials(pve, login, validate):
    result = vm_failure(pve, **ABSENT, **login, api_fingerprint="AB:" * 31 + "AB", validate_certs=validate)
    assert (result["code"], pve.requests()) == ("api_certificate_untrusted", [])
    assert "api_fingerprint pins" in result["cause"]


@in_this_process
def test_settings_are_taken_as_people_type_them(pve):
    env = pve.env
    address, secret = f"{env['PROXMOX_HOST']}:{env['PROXMOX_PORT']}", env["PROXMOX_TOKEN_SECRET"]
    token = f"{env['PROXMOX_USER']}!{env['PROXMOX_TOKEN_ID']}"
    hosts = [address, f"https://{address}/", f"https://{address}/api2/json", f" https://{address}/api2/json/\n"]
    logins = [
        {"PROXMOX_TOKEN_ID": f"{token}\n", "PROXMOX_TOKEN_SECRET": f"{secret}\r\n"},
        {"PROXMOX_TOKEN_ID": f"{token}={secret}"},
        {"PROXMOX_TOKEN_ID": f"PVEAPIToken={token}={secret}"},
        {"PROXMOX_TOKEN_SECRET": f"{token}={secret}"},
        {"PROXMOX_VE_API_TOKEN": f"{token}={secret}\n"},
        {"PROXMOX_VE_API_TOKEN": f"PVEAPIToken={token}={secret}"},
    ]
    for host, variable, login in product(hosts, ["PROXMOX_HOST", "PROXMOX_VE_ENDPOINT"], logins):
        typed = SimpleNamespace(env={variable: host, "PROXMOX_CA_PATH": env["PROXMOX_CA_PATH"], **login})
        assert vm(typed, vmid=100, state="absent")["status"] == "absent"


def test_an_ipv6_address_may_have_brackets(pve, own_ca, tmp_path):
    with closing(serve(pve.cluster, "::1", 0, tmp_path / "node.pem", tmp_path / "node.key", None)) as server:
        for host in ("::1", "[::1]", f"[::1]:{server.port}", f"https://[::1]:{server.port}/"):
            assert vm(pve, **ABSENT, api_host=host, api_port=server.port, validate_certs=False)["status"] == "absent"


def test_an_error_points_to_its_entry(pve):
    result = vm_failure(pve, name="web01", memroy="4G")
    assert "memory" in result["fix"]
    assert result["docs"] == "docs/errors.md#invalid_option" and result["docs"] in result["msg"]


def test_no_two_connections_share_a_tls_context(pve, monkeypatch):
    """urllib3 sets its protocols anew for each handshake, while another thread may be copying them."""
    wrapped, wrap = [], ssl.SSLContext.wrap_socket

    def noting(context, *args, **how):
        wrapped.extend([context] if context.protocol == ssl.PROTOCOL_TLS_CLIENT else [])
        return wrap(context, *args, **how)

    monkeypatch.setattr(ssl.SSLContext, "wrap_socket", noting)
    api = cluster_of(pve).api
    for _connection in range(2):
        with pytest.raises(Failure):
            api.get("nodes/pve1/qemu/404/config")  # Proxmox closes the connection with a refusal.
    assert len(set(wrapped)) == len(wrapped) == 2
