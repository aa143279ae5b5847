"""Several API hosts: when the run moves on, when it must not, and what that costs."""

import hashlib
import io
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve import password
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.tasks import write_and_wait
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed import files
from lab.pve import serve, standalone
from lab.pve.standalone import every_node
from support.failover import OneRun, each_request, outcome, undisturbed, wait_for_late_writes
from support.modules import in_this_process, writes

pytestmark = in_this_process
ALICE = {"api_user": "alice@pve", "api_password": "right"}
LOGIN = "/access/ticket"


@pytest.fixture
def site(pve, monkeypatch):
    wait_for_late_writes(monkeypatch, 0)
    pve.cluster.set_timing(unauthorized=0)
    pve.cluster.add_user(*ALICE.values())
    pve.env["PROXMOX_TOKEN_ID"], pve.env["PROXMOX_TOKEN_SECRET"] = pve.cluster.add_root_token()
    with every_node(pve) as site:
        yield site


def hosts(site):
    return site.env["PROXMOX_HOST"].split(",")


def failure_of(action, *arguments, **params):
    with pytest.raises(Failure) as caught:
        action(*arguments, **params)
    return caught.value


def logins(site):
    return [each["status"] for each in site.requests() if each["path"] == LOGIN]


def pin_of(folder):
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert((folder / "pve-ssl.pem").read_text())).hexdigest()


def test_a_healthy_first_host_gets_the_requests_of_a_single_one(site, tmp_path):
    def requests(**settings):
        run, mark = OneRun(site, tmp_path, **settings), len(site.requests())
        assert run.task(VM, name="nothing", state="absent")["changed"] is False and run.warnings == []
        return sorted(each["path"] for each in site.requests()[mark:] if each["path"] != "/version")

    assert requests() == requests(api_host=hosts(site)[0])
    assert set(site.cluster.outages.connections) == {"pve1"}


def test_a_silent_host_costs_one_timeout_for_all_forks_and_tasks(site, tmp_path):
    site.cluster.lose("pve1", "silence")
    site.cluster.lose("pve2", "silence")
    run, connections = OneRun(site, tmp_path, api_timeout=2), site.cluster.outages.connections
    together = threading.Barrier(4)

    def fork(_number):
        api = run.api()
        together.wait()
        return api.get("version")

    with ThreadPoolExecutor(4) as forks:
        assert len(list(forks.map(fork, range(12)))) == 12

    assert connections["pve1"] <= 4 and connections["pve2"] == 1
    (warning,) = run.warnings
    first, second, third = hosts(site)
    assert warning.startswith(f"The run goes on with the API at {third}, in place of {first}, {second}. ")
    assert warning.count("timed out") == 2


def test_a_write_that_meets_silence_is_not_sent_again_and_its_task_is_followed_elsewhere(site, tmp_path):
    api = OneRun(site, tmp_path, api_timeout=2).api()
    site.cluster.lose("pve1", "silence", after=0, acted=True)
    assert failure_of(api.request, "POST", "pools", poolid="a").code == "api_answer_lost"
    assert writes(site) == ["POST /pools"] and site.cluster.outages.connections["pve1"] == 1

    site.cluster.set_timing(qmclone=0.3)
    site.cluster.lose("pve2", after=2)
    assert write_and_wait(api, 20, "POST", "nodes/pve1/qemu/9000/clone", newid=100)
    assert len(writes(site)) == 2 and api.host.address == hosts(site)[2]


def test_one_dropped_connection_is_no_reason_to_leave_but_a_host_that_drops_all_is(site, tmp_path):
    run = OneRun(site, tmp_path)
    site.cluster.inject("GET", "version", drop="before")
    assert run.api().get("version") and run.warnings == []
    site.cluster.inject("GET", ".", drop="before", times=2)
    assert run.api().get("version") and len(run.warnings) == 1


def test_a_rolling_reboot_leads_back_to_the_first_host(site, tmp_path):
    run, used = OneRun(site, tmp_path), []
    for node in ("pve1", "pve2", "pve3", "pve1"):
        site.cluster.mend()
        site.cluster.lose(node)
        run.api().get("version")
        used.append(hosts(site).index(run.api().host.address))
    assert used == [1, 2, 0, 1] and len(run.warnings) == 3


def test_with_all_down_one_error_names_each_and_later_tasks_do_not_wait(site, tmp_path):
    for node, how in (("pve1", "route"), ("pve2", "silence"), ("pve3", "pmxcfs")):
        site.cluster.lose(node, how)
    run = OneRun(site, tmp_path, api_timeout=1)

    first, second = (failure_of(run.api().request, "POST", "pools", poolid="a") for _task in range(2))

    assert (first.code, second.cause) == ("api_unreachable", first.cause) and first.cause.startswith("No API host")
    assert all(word in first.cause for word in (*hosts(site), "timed out", "/etc/pve"))
    assert site.cluster.outages.connections == {"pve1": 1, "pve2": 1, "pve3": 1} and run.warnings == []


def test_a_lost_write_stays_one_when_no_host_is_left(site, tmp_path):
    site.cluster.lose("pve1", after=0, acted=True)
    site.cluster.lose("pve2")
    site.cluster.lose("pve3")
    failure = failure_of(OneRun(site, tmp_path).api().request, "POST", "pools", poolid="a")
    assert failure.code == "api_answer_lost" and all(host in failure.cause for host in hosts(site))


def test_a_host_without_quorum_is_left_unless_it_is_the_last(site, tmp_path):
    site.cluster.lose("pve1", "quorum")
    run = OneRun(site, tmp_path)
    assert "no quorum" in failure_of(run.api().request, "POST", "pools", poolid="a").cause
    assert "is cut off from 2 of the cluster's 3 nodes" in run.warnings[0]
    run.api().request("POST", "pools", poolid="a")

    site.cluster.lose("pve2")
    site.cluster.lose("pve3")
    assert len(run.api().get("nodes")) == 3 and run.api().host.address == hosts(site)[0]


def test_each_host_may_show_any_pinned_certificate_and_another_ends_the_search(site, tmp_path):
    pins = [pin_of(tmp_path / name) for name in ("", "tls-pve2", "tls-pve3")]
    wrong = OneRun(site, tmp_path, api_fingerprint=pins[1:])
    assert failure_of(wrong.api().get, "version").code == "api_certificate_untrusted"
    site.cluster.lose("pve1")
    failure = failure_of(OneRun(site, tmp_path, api_fingerprint=pins[::2]).api().get, "version")
    assert failure.code == "api_certificate_untrusted" and pins[1] in failure.fix.replace(":", "").lower()
    assert site.requests() == [] and "pve3" not in site.cluster.outages.connections

    assert OneRun(site, tmp_path, api_fingerprint=",".join(pins)).api().get("version")


def test_a_refused_login_is_no_outage(site, tmp_path):
    for settings in ({"api_token_secret": "wrong"}, {**ALICE, "api_password": "wrong"}):
        assert failure_of(OneRun(site, tmp_path, **settings).api().get, "version").code == "api_auth_failed"
    assert set(site.cluster.outages.connections) == {"pve1"}


@pytest.mark.parametrize(("after", "acted", "expected"), [(0, False, 1), (0, True, 2), (1, False, 1), (2, True, 1)])
def test_the_ticket_goes_along(site, tmp_path, after, acted, expected):
    site.cluster.lose("pve1", after=after, acted=acted)
    run = OneRun(site, tmp_path, **ALICE)
    for _task in range(4):
        assert run.api().get("version")
    assert logins(site) == [200] * expected and len(run.warnings) == 1


def test_a_wrong_password_is_tried_twice_in_all_and_not_twice_at_each_host(site, tmp_path):
    site.cluster.lose("pve1", after=0, acted=True)
    run = OneRun(site, tmp_path, **{**ALICE, "api_password": "wrong"})
    assert [failure_of(run.api().get, "version").code for _task in range(3)] == ["api_auth_failed"] * 3
    assert logins(site) == [401, 401]


@pytest.mark.parametrize("login", ["token", "password", "old ticket"])
def test_a_host_of_another_cluster_is_not_used(site, tmp_path, monkeypatch, login):
    """The account and the certificate are good there too."""
    certificate = (tmp_path / "pve-ssl.pem", tmp_path / "pve-ssl.key", tmp_path / "other/api.jsonl")
    with standalone(tmp_path / "other") as other, closing(serve(other.cluster, "127.0.0.1", 0, *certificate)) as server:
        other.cluster.set_timing(unauthorized=0)
        other.cluster.add_user(*ALICE.values())
        listed = [hosts(site)[0], f"127.0.0.1:{server.port}"]
        run = OneRun(site, tmp_path, api_host=listed, **({} if login == "token" else ALICE))
        run.api().get("version")
        site.cluster.lose("pve1")
        if login == "old ticket":
            monkeypatch.setattr(password, "_TICKET_SECONDS", 0)

        failure = failure_of(run.api().request, "POST", "pools", poolid="a")

        assert failure.code == ("api_auth_failed" if login == "token" else "api_hosts_differ")
        assert listed[1] in failure.cause and "one cluster" in failure.fix
        assert [(each["path"], each["status"]) for each in other.requests()] == [("/nodes", 401)]


@pytest.mark.parametrize("acted", [False, True], ids=["before", "after"])
def test_a_seed_iso_comes_and_goes_with_the_host_lost_at_any_write(site, tmp_path, monkeypatch, acted):
    monkeypatch.setattr(files, "_LOST_WRITE_SECONDS", 0.2)
    seed = {"delivery": "iso", "user_data": {"runcmd": ["true"]}}

    def there_and_back():
        run = OneRun(site, tmp_path)
        results = [run.task(VM, name="web", clone="debian-13", node="pve2", cloud_init=seed)]
        results += [run.task(VM, name="web", state="absent")]
        return [each["msg"] for each in results if each.get("failed")] + run.warnings[1:]

    expected = undisturbed(site, there_and_back)
    for number in each_request(site):
        site.cluster.lose("pve1", after=number, acted=acted, writes=True)
        assert outcome(site, there_and_back) == expected, number
        assert list(tmp_path.rglob("*.iso")) == []


def test_an_upload_that_was_never_sent_reaches_the_next_host_whole(site, tmp_path):
    image = io.BytesIO(b"an image")
    image.name = "a.iso"
    site.cluster.lose("pve1")
    write_and_wait(
        OneRun(site, tmp_path).api(), 20, "POST", "nodes/pve2/storage/local/upload", content="iso", filename=image
    )
    assert [file.read_bytes() for file in tmp_path.rglob("a.iso")] == [b"an image"]
