"""HTTPS, credentials, the request log and injected faults."""

import socket
import ssl
import time

import pytest
import requests

from lab.pve import Cluster, Standalone
from lab.pve.client import Client


def test_the_certificate_passes_strict_checks(pve: Standalone) -> None:
    context = ssl.create_default_context(cafile=pve.env["PROXMOX_CA_PATH"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with (
        socket.create_connection(("127.0.0.1", int(pve.env["PROXMOX_PORT"]))) as plain,
        context.wrap_socket(plain, server_hostname="127.0.0.1") as secure,
    ):
        assert ("DNS", "localhost") in secure.getpeercert()["subjectAltName"]


@pytest.mark.parametrize(("version", "reason"), [(8, "invalid token value!"), (9, "Authentication failed!")])
def test_a_wrong_token_gets_a_late_and_empty_401(cluster: Cluster, client: Client, reason: str) -> None:
    cluster.set_timing(unauthorized=0.2)
    started = time.monotonic()
    response = client.use_token(cluster.add_token()[0], "wrong").send("GET", "/version")
    assert (response.status_code, response.reason, response.content) == (401, reason, b"")
    assert time.monotonic() - started >= 0.2


def test_the_realms_can_be_read_without_a_login_but_not_written(cluster: Cluster, client: Client) -> None:
    client.use_token(cluster.add_token()[0], "wrong")
    assert {each["realm"] for each in client.data("GET", "/access/domains")} == {"pam", "pve"}
    assert client.send("POST", "/access/domains").status_code == 401


def test_a_ticket_needs_its_csrf_token_to_write(pve: Standalone, client: Client, vm: str) -> None:
    assert client.refusal("POST", "/access/ticket", username="root@pam", password="x") == (
        401,
        "authentication failure",
    )
    client.log_in("root@pam", pve.root_password)
    assert client.data("PUT", f"{vm}/config", cores=2) is None
    del client.session.headers["CSRFPreventionToken"]
    assert client.data("GET", f"{vm}/config")["cores"] == 2
    assert client.refusal("PUT", f"{vm}/config", cores=3) == (401, "Permission denied - invalid csrf token")


def test_json_bodies_work_and_oversized_ones_do_not(client: Client, vm: str) -> None:
    assert client.session.put(f"{client.url}{vm}/config", json={"onboot": True, "cores": 2}).status_code == 200
    assert client.data("GET", f"{vm}/config")["onboot"] == 1
    assert client.refusal("PUT", f"{vm}/config", args="x" * 600_000) == (501, "for data too large")


def test_the_log_has_requests_but_not_out_of_band_calls(pve: Standalone, client: Client, vm: str) -> None:
    found = client.send("GET", f"{vm}/config", current=1)
    missing = client.send("GET", "/nodes/pve2/qemu/100/config")
    assert pve.requests() == [
        {"method": "GET", "path": f"{vm}/config", "status": 200, "bytes": len(found.content)},
        {"method": "GET", "path": "/nodes/pve2/qemu/100/config", "status": 500, "bytes": len(missing.content)},
    ]


def test_an_injected_refusal_skips_and_repeats(cluster: Cluster, client: Client) -> None:
    cluster.inject("GET", "^/version$", status=596, message="Connection timed out", skip=1, times=2)
    assert [client.refusal("GET", "/version")[0] for _round in range(4)] == [200, 596, 596, 200]


@pytest.mark.parametrize(("drop", "cores"), [("before", 1), ("after", 8)])
def test_a_dropped_connection_may_have_done_its_work(
    cluster: Cluster, client: Client, vm: str, drop: str, cores: int
) -> None:
    cluster.inject("PUT", "/config$", drop=drop)
    with pytest.raises(requests.ConnectionError):
        client.send("PUT", f"{vm}/config", cores=8)
    assert client.data("GET", f"{vm}/config")["cores"] == cores


def test_offline_nodes_cannot_be_reached_and_cost_the_quorum(cluster: Cluster, client: Client, vm: str) -> None:
    cluster.set_node_online("pve2", False)
    assert client.refusal("GET", "/nodes/pve2/qemu")[0] == 595
    assert {node["node"]: node["status"] for node in client.data("GET", "/nodes")}["pve2"] == "offline"
    cluster.set_node_online("pve3", False)
    assert client.refusal("PUT", f"{vm}/config", cores=2) == (500, "cluster not ready - no quorum?")
