"""The API behind a reverse proxy, and through https_proxy."""

import ssl

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._image.module import IMAGE
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm_info.module import VM_INFO
from lab.pve import standalone
from support.modules import call, guests, vm, vm_failure, writes
from support.ports import closed_port
from support.proxies import ForwardProxy, ReverseProxy, page, serving

WEB = {"name": "web01", "clone": "debian-13", "node": "pve1"}
ABSENT = {"name": "web01", "state": "absent"}


@pytest.fixture
def pve(tmp_path):
    with standalone(tmp_path) as site:
        site.cluster.set_timing(task=0, unauthorized=0)
        yield site


@pytest.fixture
def proxy(pve, tmp_path):
    with serving(ReverseProxy(pve.env, tmp_path / "proxy")) as server:
        yield server


@pytest.fixture
def https_proxy(pve, monkeypatch):
    with serving(ForwardProxy(int(pve.env["PROXMOX_PORT"]))) as server:
        monkeypatch.setenv("https_proxy", f"http://me:pa55word@{server.address}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.delenv("NO_PROXY", raising=False)
        yield server


def test_a_vm_is_made_waited_for_and_removed_behind_a_proxy_that_fails_at_times(start_lab, tmp_path):
    lab = start_lab(direct=True)
    lab.cluster.inject(
        "POST", "/status/start", message="can't lock file '/var/lock/qemu-server/lock-1.conf' - got timeout"
    )
    with serving(ReverseProxy(lab.env, tmp_path / "proxy")) as proxy:
        proxy.fail(r"GET .*/tasks/.*/status", page(502), page(503), page(504))
        proxy.fail(r"GET .*/agent/network-get-interfaces", page(502))
        lab.cluster.inject("GET", "/agent/network-get-interfaces", message="QEMU guest agent is not running")
        proxy.fail(r"POST .*/clone", page(504), after_forwarding=True)
        made = vm(proxy, **WEB, state="started", cloud_init={"user": "ops"}, wait_for_address="auto")
        assert (made["addresses"], [each["name"] for each in guests(lab)]) == (["127.20.1.1"], ["web01"])
        assert any("/agent/" in each["path"] and each["status"] == 500 for each in lab.requests())
        assert vm(proxy, **ABSENT)["changed"]
    assert guests(lab) == []


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (500, "VM is locked (backup)"),
        (500, "only root can set 'args' config"),
        (500, "storage 'x' is not online\nmount error"),
        (403, "Permission check failed (/vms/100, VM.Audit)"),
        (595, "Connection refused"),
        (401, "invalid token value!"),
    ],
)
def test_a_refusal_reads_the_same_with_and_without_the_proxy(pve, proxy, status, message):
    pve.cluster.inject("GET", "/nodes$", status=status, message=message, times=2)
    direct, proxied = (call(VM_INFO, site.env) for site in (pve, proxy))
    assert proxied == direct and direct["failed"]
    assert status == 401 or message.splitlines()[0] in proxied["cause"]


def test_a_refusal_from_before_the_api_has_its_text_as_the_whole_body(pve, proxy):
    assert "for data too large" in vm_failure(proxy, **WEB, config={"args": "x" * 600_000})["cause"]
    proxy.fail("GET /nodes$", (403, {}, b"Permission check failed (/storage/local, Datastore.AllocateTemplate)"))
    assert call(VM_INFO, proxy.env)["code"] == "permission_denied"


@pytest.mark.parametrize("status", [502, 503, 504, 522])
def test_a_proxy_without_an_answer_is_a_lost_answer_and_not_an_offline_node(proxy, status):
    proxy.fail("GET /nodes/pve2/qemu", *[page(status)] * 50)
    result = call(VM_INFO, proxy.env, api_timeout=1)
    assert result.get("code") == "api_answer_lost"
    assert f"HTTP {status}" in result["cause"] and proxy.seen.count("GET /nodes/pve2/qemu?full=1") > 2


def test_a_read_outlasts_a_restart_of_the_server_behind_the_proxy(proxy):
    proxy.fail("GET /nodes$", *[page(502)] * 7)
    assert call(VM_INFO, proxy.env)["vms"]


@pytest.mark.parametrize("status", [403, 413])
def test_a_proxys_own_refusal_is_not_laid_to_proxmox(proxy, status):
    proxy.fail("GET", page(status))
    result = call(VM_INFO, proxy.env)
    assert result["code"] == "api_refused" and result["cause"].startswith("A proxy at 127.0.0.1")


def test_a_redirect_gets_no_password(pve, proxy):
    elsewhere = f"https://127.0.0.1:{pve.env['PROXMOX_PORT']}/api2/json/access/ticket"
    proxy.fail("POST /access/ticket", page(307, Location=f"{elsewhere}?state=x"))
    result = vm_failure(proxy, **ABSENT, api_user="root@pam", api_password=pve.root_password, validate_certs=False)
    assert (result["code"], pve.requests()) == ("api_unreachable", [])
    assert f"{elsewhere}," in result["cause"]


def test_a_tls_error_after_the_request_is_a_lost_answer(pve, proxy):
    proxy.fail("GET /cluster/resources", None)
    proxy.fail("POST .*/clone", None, after_forwarding=True)
    assert vm(proxy, **WEB)["changed"]
    assert [each["name"] for each in guests(pve)] == ["web01"]


def test_an_answer_that_is_cut_behind_https_proxy_is_a_lost_answer(pve, https_proxy):
    pve.cluster.inject("GET", "/cluster/resources", drop="after")
    pve.cluster.inject("POST", "/clone", drop="after")
    assert vm(pve, **WEB)["changed"]
    assert sum("/clone" in write for write in writes(pve)) == 1

    pve.cluster.inject("GET", "/nodes$", drop="after", times=99)
    result = call(VM_INFO, pve.env)
    assert result["code"] == "api_answer_lost"
    assert f"through the proxy {https_proxy.address}" in result["cause"] and "pa55word" not in repr(result)


def test_the_pin_holds_through_https_proxy(pve, https_proxy):
    result = vm_failure(pve, **ABSENT, api_fingerprint="AB" * 32)
    assert (result["code"], pve.requests()) == ("api_certificate_untrusted", [])
    assert vm(pve, **ABSENT, api_fingerprint=result["fix"].split("'")[1])["status"] == "absent"


@pytest.mark.parametrize("url", ["http://me:pa55word@127.0.0.1:{port}", "http://me:pa55word@127.0.0.1:port"])
def test_an_https_proxy_that_cannot_be_used_is_named(pve, https_proxy, monkeypatch, url):
    with closed_port() as port:
        monkeypatch.setenv("https_proxy", url.format(port=port))
        result = vm_failure(pve, **ABSENT)
    assert result["code"] == "api_unreachable" and "through the proxy 127.0.0.1:" in result["cause"]
    assert "https_proxy" in result["fix"] and "pa55word" not in repr(result)


def test_min_tls_refuses_an_older_server_before_anything_is_sent(proxy):
    proxy.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    assert (call(VM_INFO, proxy.env | {"PROXMOX_VE_MIN_TLS": "1.3"})["code"], proxy.seen) == ("api_unreachable", [])
    assert call(VM_INFO, proxy.env | {"PROXMOX_VE_MIN_TLS": "1.2"})["vms"]


def test_an_upload_whose_ticket_is_refused_is_sent_again_whole(pve, proxy, tmp_path):
    (tmp_path / "a.iso").write_bytes(b"content" * 100)
    proxy.fail("POST .*/upload", (401, {}, b""))
    login = {"api_user": "root@pam", "api_password": pve.root_password}
    assert call(IMAGE, proxy.env, src=str(tmp_path / "a.iso"), node="pve1", storage="local", **login)["changed"]
    assert (tmp_path / "nodes/pve1/template/iso/a.iso").read_bytes() == b"content" * 100


@pytest.mark.parametrize(("status", "logins"), [(502, 4), (504, 2)])
def test_a_login_that_proxmox_may_have_judged_counts_as_a_try(pve, proxy, status, logins):
    proxy.fail("POST /access/ticket", *[page(status)] * 3)
    result = call(VM_INFO, proxy.env, api_user="root@pam", api_password=pve.root_password, api_timeout=2)
    assert proxy.seen.count("POST /access/ticket") == logins
    assert result.get("code") == (None if status == 502 else "api_answer_lost")
