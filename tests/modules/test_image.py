"""The image module against the simulator."""

import gzip
import hashlib
import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._image import local
from ansible_collections.drawbridge.proxmox.plugins.module_utils._image.module import IMAGE
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import execute
from lab.pve.access import ROOT, usual_privileges
from lab.pve.api.transfers import loopback_address
from support.modules import both_versions, call, vm, writes

QCOW2 = b"QFI\xfb" + bytes(20) + (2 << 30).to_bytes(8) + b"clusters"
ISO = b"an installer\r\n" * 100
FILES = {"/noble.img": QCOW2, "/a.iso": ISO, "/a.iso.gz": gzip.compress(ISO), "/raw.img": b"no header"}
LOGIN = "reader:pass%2Fword"
SENT = {"url": "download-url", "src": "upload"}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetched.append(self.path)
        path = self.path.partition("?")[0]
        if self.headers["Authorization"] == f"Basic {b64encode(b'reader:pass/word').decode()}":
            path = path.removeprefix("/private")
        self.send_response(302 if path == "/moved.iso" else 200 if path in FILES else 404)
        if path == "/moved.iso":
            self.send_header("Location", "/gone.iso?signature=redirect-secret")
        self.end_headers()
        self.wfile.write(FILES.get(path, b""))

    def log_message(self, *args):
        pass


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.url, server.fetched = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pve(pve):
    grant(pve, "Datastore.AllocateTemplate", "Sys.AccessNetwork")
    return pve


@pytest.fixture(params=SENT)
def source(request, mirror, tmp_path):
    """The options for a.iso on pve2, by each of the two ways."""
    (tmp_path / "a.iso").write_bytes(ISO)
    where = {"url": f"{mirror.url}/a.iso", "src": str(tmp_path / "a.iso")}
    return {request.param: where[request.param], "node": "pve2"}


def grant(pve, *more):
    basic = usual_privileges(pve.cluster.version) - {"Datastore.AllocateTemplate", "Sys.AccessNetwork"}
    pve.cluster.grant(pve.env["PROXMOX_USER"], {*basic, *more}, "/")


def image(pve, **options):
    result = call(IMAGE, pve.env, **options)
    assert not result.get("failed"), result["msg"]
    return result


def failure(pve, **options):
    result = call(IMAGE, pve.env, **options)
    assert result.get("failed"), result
    return result


def stored(pve, volid="local:iso/a.iso", node="pve2"):
    file = pve.cluster.state.storages.file(node, volid)
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@both_versions
def test_check_mode_predicts_the_transfer_and_a_rerun_sends_no_write(pve, source):
    planned = image(pve, check=True, **source, checksum=sha256(ISO).upper())
    assert writes(pve) == []
    assert image(pve, **source, checksum=sha256(ISO)) == planned
    assert (planned["changed"], planned["volid"], stored(pve).read_bytes()) == (True, "local:iso/a.iso", ISO)
    assert "pve2: local:iso/a.iso" in planned["diff"]["after"]
    assert not image(pve, **source, checksum=sha256(ISO))["changed"]
    assert len(writes(pve)) == 1


def test_an_img_is_saved_as_qcow2_and_a_vm_imports_it(pve, mirror):
    volid = image(pve, url=f"{mirror.url}/noble.img", node="pve1")["volid"]
    assert volid == "local:import/noble.qcow2"
    made = vm(pve, name="a", node="pve1", disks=[{"slot": "scsi0", "storage": "local-lvm", "import_from": volid}])
    assert "size=2G" in pve.cluster.call("GET", f"/nodes/pve1/qemu/{made['vmid']}/config")["scsi0"]


def test_without_a_node_every_online_node_gets_it_and_shared_storage_gets_it_once(pve, mirror):
    pve.cluster.set_node_online("pve3", False)
    local = image(pve, url=f"{mirror.url}/a.iso")
    assert (local["nodes"], len(mirror.fetched)) == (["pve1", "pve2"], 2)
    assert "pve3 is offline" in local["warnings"][0]
    assert image(pve, url=f"{mirror.url}/a.iso", storage="shared")["nodes"] == ["pve1"]
    assert (stored(pve, "shared:iso/a.iso").read_bytes(), len(mirror.fetched)) == (ISO, 3)


def test_the_node_unpacks_an_iso(pve, mirror):
    image(pve, url=f"{mirror.url}/a.iso.gz", checksum=sha256(FILES["/a.iso.gz"]), node="pve2")
    assert stored(pve).read_bytes() == ISO


def test_a_stored_file_is_replaced_only_with_force(pve, source):
    stored(pve).write_bytes(b"other")
    result = call(IMAGE, pve.env, **source, checksum=sha256(ISO))
    assert result.get("code") == ("image_differs" if "src" in source else None)
    assert (result["changed"], writes(pve), stored(pve).read_bytes()) == (False, [], b"other")
    assert image(pve, **source, force=True)["changed"]
    assert stored(pve).read_bytes() == ISO


def test_verify_has_the_node_hash_the_stored_file(pve, mirror):
    options = {"url": f"{mirror.url}/a.iso", "node": "pve2", "checksum": sha256(ISO), "verify": True}
    stored(pve).write_bytes(ISO.upper())
    assert failure(pve, **options)["code"] == "image_differs"
    assert image(pve, **options, force=True)["changed"]
    assert not image(pve, **options, force=True)["changed"]
    assert (stored(pve).read_bytes(), len(mirror.fetched)) == (ISO, 1)


def test_a_wrong_checksum_leaves_no_file(pve, source):
    result = failure(pve, **source, checksum=sha256(b"other"))
    assert result["code"] == "checksum_mismatch"
    assert hashlib.sha256(ISO).hexdigest() in result["cause"]
    assert list(stored(pve).parent.iterdir()) == []
    assert len(writes(pve)) == ("url" in source)


def test_bad_input_is_refused_before_any_write(pve, mirror, tmp_path):
    for name, data in {"raw.img": b"boot", "a.raw": QCOW2, "packed.qcow2": gzip.compress(QCOW2), "0.iso": b""}.items():
        (tmp_path / name).write_bytes(data)
    url = f"{mirror.url}/a.iso"
    cases = [
        ({}, "invalid_option", "url and src"),
        ({"url": url, "src": "a.iso"}, "invalid_option", "url and src"),
        ({"url": "ftp://127.0.0.1/a.iso"}, "invalid_option", "http://"),
        ({"url": f"{mirror.url}/"}, "invalid_option", "Give name"),
        ({"url": f"{mirror.url}/download"}, "invalid_option", "ends in .iso"),
        ({"url": url, "name": "my disc.iso"}, "invalid_option", "my_disc.iso"),
        ({"url": url, "name": "../a.iso"}, "invalid_option", "Set name to a.iso"),
        ({"url": url, "checksum": "abc"}, "invalid_option", "sha256:<hex>"),
        ({"url": url, "checksum": "sha256:abc"}, "invalid_option", "64"),
        ({"url": url, "verify": True}, "invalid_option", "needs checksum"),
        ({"url": f"{mirror.url}/a.qcow2.xz", "name": "a.qcow2"}, "image_compressed", "xz"),
        ({"url": f"{mirror.url}/a.raw.gz"}, "image_compressed", "gz"),
        ({"url": f"{mirror.url}/a.iso.xz"}, "image_compressed", "xz"),
        ({"src": str(tmp_path / "packed.qcow2")}, "image_compressed", "gz"),
        ({"src": str(tmp_path / "raw.img")}, "image_format_wrong", "raw.raw"),
        ({"src": str(tmp_path / "a.raw")}, "image_format_wrong", "a.qcow2"),
        ({"src": str(tmp_path / "0.iso")}, "invalid_option", "empty"),
        ({"src": str(tmp_path / "none.iso")}, "invalid_option", "cannot be read"),
        ({"url": url, "storage": "local-lvm"}, "storage_content_disabled", "local, shared"),
        ({"url": url, "storage": "nas"}, "storage_not_found", "local, shared"),
        ({"url": url, "node": "pve9"}, "node_not_found", "pve1"),
    ]
    for options, code, words in cases:
        result = failure(pve, **options)
        assert (result["code"], words in result["msg"]) == (code, True), result["msg"]
    assert writes(pve) == []


def test_a_file_that_does_not_fit_is_not_sent(pve, tmp_path):
    pve.cluster.state.storages.redefine("local", capacity=100)
    (tmp_path / "a.iso").write_bytes(ISO)
    assert failure(pve, src=str(tmp_path / "a.iso"), node="pve2")["code"] == "storage_full"
    assert writes(pve) == []


@both_versions
def test_a_missing_privilege_is_named_before_the_old_file_goes(pve, source):
    stored(pve).write_bytes(b"old")
    grant(pve, *(["Datastore.AllocateTemplate"] if "url" in source else []))
    result = failure(pve, **source, force=True)
    assert result["code"] == "permission_denied"
    assert ("Sys.AccessNetwork" if "url" in source else "Datastore.AllocateTemplate") in result["fix"]
    assert writes(pve) == []


def test_a_raw_image_that_is_published_as_img_needs_a_name(pve, mirror):
    assert failure(pve, url=f"{mirror.url}/raw.img", node="pve2")["code"] == "image_format_wrong"
    assert image(pve, url=f"{mirror.url}/raw.img", node="pve2", name="a.raw")["volid"] == "local:import/a.raw"


@pytest.mark.parametrize("name", ["a.iso", "missing.iso", "moved.iso"])
def test_credentials_in_a_url_reach_no_result(pve, mirror, name):
    url = f"{mirror.url}/private/{name}?token=query-secret".replace("//", f"//{LOGIN}@")
    result = call(IMAGE, pve.env, url=url, node="pve2")
    assert result.get("code") == (None if name == "a.iso" else "download_failed")
    assert name == "a.iso" or "404" in result["cause"]
    assert [word for word in ("reader", "word", "secret") if word in json.dumps(result)] == []


@pytest.mark.parametrize("drop", ["before", "after"])
def test_a_lost_answer_is_looked_up(pve, source, drop):
    pve.cluster.set_timing(task=0.2)
    pve.cluster.inject("POST", "upload|download-url", drop=drop)
    assert image(pve, **source)["changed"]
    assert stored(pve).read_bytes() == ISO
    assert (len(writes(pve)), len(pve.cluster.state.tasks)) == (2 if drop == "before" else 1, 1)


def test_a_lost_upload_is_not_mistaken_for_the_old_file_of_the_same_size(pve, tmp_path):
    (tmp_path / "a.iso").write_bytes(ISO)
    stored(pve).write_bytes(ISO.upper())
    pve.cluster.inject("POST", "upload", drop="before")
    image(pve, src=str(tmp_path / "a.iso"), node="pve2", force=True)
    assert stored(pve).read_bytes() == ISO


def test_the_download_of_an_interrupted_run_is_waited_for(pve, mirror):
    pve.cluster.set_timing(task=0.5)
    params = {"url": f"{mirror.url}/a.iso", "content": "iso", "filename": "a.iso"}
    pve.cluster.handle(ROOT, "POST", "/nodes/pve2/storage/local/download-url", params)
    image(pve, url=params["url"], node="pve2")
    assert (stored(pve).read_bytes(), len(mirror.fetched)) == (ISO, 1)


def test_an_upload_that_is_still_being_copied_is_waited_for(pve, tmp_path):
    pve.cluster.set_timing(task=1)
    (tmp_path / "a.iso").write_bytes(ISO)
    assert failure(pve, src=str(tmp_path / "a.iso"), node="pve2", timeout=0)["code"] == "task_timeout"
    assert not image(pve, src=str(tmp_path / "a.iso"), node="pve2")["changed"]
    assert stored(pve).read_bytes() == ISO


def test_removal_spares_an_iso_that_a_vm_needs(pve):
    stored(pve).write_bytes(ISO)
    vm(pve, name="user", node="pve2", disks=[{"slot": "ide2", "iso": "local:iso/a.iso"}])
    result = failure(pve, name="a.iso", state="absent")
    assert (result["code"], "user (VM" in result["cause"], stored(pve).exists()) == ("image_in_use", True, True)
    pve.cluster.inject("DELETE", "content", drop="after")
    assert image(pve, name="a.iso", state="absent", force=True)["steps"] == ["remove local:iso/a.iso on pve2"]
    assert not image(pve, name="a.iso", state="absent")["changed"]
    assert not stored(pve).exists()


def test_a_file_with_any_name_can_be_removed(pve):
    file = stored(pve, "local:iso/my disc #2.iso")
    file.write_bytes(ISO)
    assert image(pve, name=file.name, state="absent")["changed"]
    assert not file.exists()


def test_the_simulator_has_no_address_to_dial_beyond_loopback():
    assert [loopback_address(host) for host in ("localhost", "127.9.9.9", "::1")] == ["127.0.0.1", "127.9.9.9", "::1"]
    for host in ("mirror.invalid", "192.0.2.1"):
        with pytest.raises(OSError, match=r"unable to resolve|unreachable"):
            loopback_address(host)


def test_a_slow_upload_says_how_far_it_is(pve, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "FIRST_WORD_SECONDS", 0)
    (tmp_path / "a.iso").write_bytes(ISO + bytes(12 << 20))
    said = []
    given = {"src": str(tmp_path / "a.iso"), "node": "pve1", **resolve_settings({}, {}, pve.env)}
    assert execute(IMAGE, given, Invocation(False, False, pytest.fail, progress=said.append))["changed"]
    assert said[0] == "Uploading a.iso: 0% of 12 MiB"
