"""The cloud_template role and the image module under the real ansible-playbook."""

import hashlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template import claim
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.build import Build
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from lab.pve import standalone
from support.ansible import playbook
from support.fleet import plan
from support.mirror import QCOW2, Mirror, mirror
from support.modules import config_of, guests, vm, writes

UP, DOWN = "drawbridge.proxmox.up", "drawbridge.proxmox.down"
ROLE = [{"hosts": "all", "gather_facts": False, "roles": ["drawbridge.proxmox.cloud_template"]}]
DOCUMENTED_PRIVILEGES = [
    *("Datastore.Audit", "Datastore.AllocateTemplate", "Datastore.AllocateSpace", "Sys.AccessNetwork", "SDN.Use"),
    *("VM.Allocate", "VM.Audit"),
    *(f"VM.Config.{part}" for part in ("CDROM", "Cloudinit", "CPU", "Disk", "HWType", "Memory", "Network", "Options")),
]
IMAGE = f"local:import/noble-{hashlib.sha256(b'127.0.0.1/noble.img').hexdigest()[:8]}-noble.qcow2"
CLONE = {"provision_vm": {"clone": "noble", "state": "present"}}


@pytest.fixture
def url():
    with mirror() as port:
        yield f"http://reader:url-secret@127.0.0.1:{port}/noble.img?key=url-secret"


@pytest.fixture
def pve(request, tmp_path):
    with standalone(tmp_path, getattr(request, "param", 9)) as site:
        site.cluster.set_timing(task=0)
        yield site


def fleet(templates, **hosts):
    return {"all": {"hosts": hosts, "vars": {"provision_owner": "lab", "cloud_templates": templates}}}


def failures(run):
    return {each.host: each.result for each in run.results if each.status == "failed"}


def stage(run):
    return [each for each in run.results if each.task in ("Build the templates", "Provision")]


def build(pve, entry, progress=print):
    invocation = Invocation(False, False, pytest.fail, progress=progress)
    return Build(parse_template("noble", entry), resolve_settings({}, {}, pve.env), invocation).run()


def accepted(pve, ending):
    return [
        each
        for each in pve.requests()
        if each["method"] == "POST" and each["path"].endswith(ending)
        if each["status"] == 200
    ]


@pytest.mark.parametrize("pve", [8], indirect=True)
def test_up_builds_what_its_hosts_clone_once_and_down_leaves_it(pve, url):
    template = {
        "url": url,
        "checksum": f"sha256:{hashlib.sha256(QCOW2).hexdigest()}",
        "node": "pve2",
        "vm": {
            "disks": [{"slot": "scsi0", "size": "8G"}],
            "nics": [{"slot": "net0", "vlan": 20}],
            "config": {"scsi0.werror": "stop"},
            "cloud_init": {"user": "ops", "password": "guest-secret"},
        },
    }
    gone = {"provision_vm": {"clone": "unused", "state": "absent"}}
    inventory = fleet({"noble": template, "unused": {"url": url}}, gone=gone, web01=CLONE, web02=CLONE)
    run = playbook(pve.env, UP, "-vvvv", "--diff", "--limit", "gone,web01", inventory=inventory)
    assert run.rc == 0, failures(run)
    assert [word for word in ("url-secret", "guest-secret") if word in run.output] == []
    noble, web01 = guests(pve)
    config = config_of(pve, noble)
    assert (noble["name"], noble["node"], config["template"], web01["name"]) == ("noble", "pve2", 1, "web01")
    assert config["scsi0"] == f"local-lvm:base-{noble['vmid']}-disk-0,discard=on,size=8G,werror=stop"
    assert (config["serial0"], config["ipconfig0"]) == ("socket", "ip=dhcp")
    assert config["boot"] == "order=scsi0" and "cloudinit" in config["ide2"] and config["agent"]
    assert config["net0"].endswith("bridge=vmbr0,tag=20")
    assert config["description"].startswith("drawbridge.proxmox: v1 owner=drawbridge/templates")

    pve.cluster.call("DELETE", f"/nodes/pve2/storage/local/content/{IMAGE}")
    since = len(pve.requests())
    again = playbook(pve.env, UP, "--limit", "web01", inventory=inventory)
    assert (again.rc, stage(again), writes(pve, since)) == (0, [], [])
    assert len(pve.requests()) - since <= 20

    assert playbook(pve.env, DOWN, "-e", "confirm=true", inventory=inventory).rc == 0
    assert [each["name"] for each in guests(pve)] == ["noble"]


def test_the_plan_has_the_template_and_its_clones_and_binds_both(pve, url, tmp_path):
    clone = {"provision_vm": {"clone": "noble", "state": "present", "disks": [{"slot": "scsi0", "size": 20}]}}
    inventory = fleet({"noble": {"url": url}}, web01=clone)
    run, document = plan(pve, inventory, tmp_path)
    assert [(each["name"], each["action"]) for each in (*document["templates"], *document["vms"])] == [
        ("noble", "create"),
        ("web01", "create"),
    ]
    assert "+ template noble (pve1) will be created" in run.output and "url-secret" not in run.output + str(document)
    bound = ("-e", f"plan_digest={document['vms'][0]['digest']}")
    other = playbook(pve.env, UP, *bound, inventory=fleet({"noble": {"url": url.replace("noble", "x")}}, web01=clone))
    assert ([each["code"] for each in failures(other).values()], writes(pve)) == (["plan_outdated"], [])
    assert (playbook(pve.env, UP, *bound, inventory=inventory).rc, len(guests(pve))) == (0, 2)


def test_check_mode_plans_the_image_the_template_and_its_clones(pve, url):
    by_id = {"provision_vm": {"clone": 700, "ostype": "win11"}, "windows_bootstrap_admin_password": "Pa55-word"}
    inventory = fleet({"noble": {"url": url, "vm": {"vmid": 700}}}, web01=CLONE, web02=by_id)
    run = playbook(pve.env, UP, "--check", "--diff", inventory=inventory)
    assert (run.rc, writes(pve)) == (0, []), run.output
    built, *clones = [each.result["steps"] for each in stage(run) if each.status == "changed"]
    assert built[:2] == [f"download {IMAGE} from 127.0.0.1 on pve1", "create noble on pve1"]
    assert clones == [["clone noble"]] * 2
    assert len(re.findall(r"web0[12] .*awaits its template .*create", run.output)) == 2
    [inside] = (each for each in run.results if "windows_bootstrap" in each.task and each.status == "changed")
    assert (inside.host, "set the password of Administrator" in inside.result["steps"]) == ("web02", True)


def test_without_preflight_mistakes_hold_back_only_the_new_clones(pve, url):
    vm(pve, name="by-hand")
    vm(pve, name="old", owner="lab")
    since = len(pve.requests())
    templates = {
        "by-hand": {"url": url},
        "adopting": {"url": url, "vm": {"adopt": True}},
        "bridge": {"url": url, "vm": {"nics": [{"slot": "net0", "bridge": "vmbr9"}]}},
        "packed": {"url": url.replace(".img", ".qcow2.xz")},
    }
    hosts = {f"of-{name}": {"provision_vm": {"clone": name}} for name in templates}
    elsewhere = {"provision_vm": {"clone": "bridge"}, "proxmox_api_host": "{{ ansible_host }}"}
    elsewhere["ansible_host"] = "http://127.0.0.1"
    inventory = fleet(
        templates, **hosts, old={"provision_vm": {"clone": "packed", "state": "present"}}, elsewhere=elsewhere
    )
    run = playbook(pve.env, UP, "-vvv", "-e", "preflight_enabled=false", inventory=inventory)
    assert {host: result["code"] for host, result in failures(run).items()} == {
        "of-by-hand": "vm_not_owned",
        "of-adopting": "invalid_option",
        "of-bridge": "bridge_not_found",
        "of-packed": "image_compressed",
        "elsewhere": "invalid_option",
    }
    assert "its template bridge could not be built" in failures(run)["of-bridge"]["cause"]
    assert [each["name"] for each in stage(run)[0].result["templates"]] == [*templates, "bridge"]
    assert (writes(pve, since), "url-secret" in run.output) == ([], False)


def test_the_role_builds_templates_that_no_host_clones_and_fails_with_a_code(pve, url):
    hosts = {
        "one": {"cloud_template_names": ["noble"]},
        "unknown": {"cloud_template_names": ["jammy"]},
        "undefined": {"cloud_templates": {"noble": {"url": "{{ nowhere }}"}}},
        "list": {"cloud_templates": [url]},
    }
    run = playbook(pve.env, ROLE, "-vvvv", inventory=fleet({"noble": {"url": url}, "other": {"url": url}}, **hosts))
    assert {host: result["code"] for host, result in failures(run).items()} == dict.fromkeys(
        ("unknown", "undefined", "list"), "invalid_option"
    )
    [noted] = run.results[-1].result["ansible_facts"]["cloud_template_results"]
    assert [(each["name"], each["vmid"], each["template"]) for each in guests(pve)] == [("noble", noted["vmid"], 1)]
    assert "url-secret" not in run.output


@pytest.mark.parametrize("entry", [{}, {"vm": {"vmid": 700}}])
def test_of_six_runs_at_once_one_builds_and_the_others_wait_until_it_can_be_cloned(pve, url, entry):
    pve.cluster.set_timing(task=0.5)
    pve.cluster.grant(pve.env["PROXMOX_USER"], DOCUMENTED_PRIVILEGES, "/")

    def build_and_look(_run):
        result = build(pve, {"url": url, **entry})
        assert result["ready"], result
        return result["steps"], config_of(pve, result)["scsi0"]

    with ThreadPoolExecutor(6) as pool:
        steps, disks = zip(*pool.map(build_and_look, range(6)), strict=True)
    assert len([each for each in steps if each]) == 1
    assert all(":base-" in disk for disk in disks)
    assert [len(accepted(pve, ending)) for ending in ("/qemu", "/download-url", "/template")] == [1, 1, 1]


def test_a_download_that_outlasts_the_idle_limit_is_not_taken_over(pve, url, monkeypatch):
    monkeypatch.setattr(claim, "IDLE_SECONDS", 4)
    monkeypatch.setattr(Mirror, "delay", 9)
    said = []
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _run: build(pve, {"url": url}, said.append), range(2)))
    assert sorted((each["ready"], bool(each["steps"])) for each in results) == [(True, False), (True, True)]
    progress = "\n".join(said)
    assert "the run that builds the template noble" in progress
    assert "Waiting for the download of " in progress and "http" not in progress and "url-secret" not in progress


def test_one_of_the_next_runs_finishes_an_interrupted_build_without_the_image(pve, url, monkeypatch):
    monkeypatch.setattr(claim, "IDLE_SECONDS", 4)
    pve.cluster.inject("POST", "/template$", status=500)
    assert build(pve, {"url": url})["code"] == "api_refused"
    pve.cluster.call("DELETE", f"/nodes/pve1/storage/local/content/{IMAGE}")
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _run: build(pve, {"url": url}), range(3)))
    assert sorted((each["ready"], bool(each["steps"])) for each in results) == [(True, False)] * 2 + [(True, True)]
    assert [len(accepted(pve, ending)) for ending in ("/download-url", "/template")] == [1, 1]
    assert "Not ready" not in config_of(pve, results[0])["description"]


def test_waiting_for_another_run_has_a_limit(pve, url):
    vm(pve, name="noble", owner="drawbridge/templates")
    assert build(pve, {"url": url, "image": {"timeout": 1}, "vm": {"timeout": 1}})["code"] == "template_not_ready"


def test_a_failed_download_leaves_no_vm(pve, url):
    result = build(pve, {"url": url.replace("noble", "jammy"), "vm": {"protection": True, "boot_order": ["scsi0"]}})
    assert (result["code"], guests(pve), "url-secret" in str(result)) == ("download_failed", [], False)


def test_a_run_gives_way_to_a_rival_that_was_told_another_id(pve, url, monkeypatch):
    ask = claim.BuildClaim.id_to_claim

    def ask_and_be_overtaken(self):
        vmid = ask(self)
        monkeypatch.undo()
        assert build(pve, {"url": url, "vm": {"vmid": 700}})["ready"]
        return vmid

    monkeypatch.setattr(claim.BuildClaim, "id_to_claim", ask_and_be_overtaken)
    assert build(pve, {"url": url})["vmid"] == 700
    assert [each["vmid"] for each in guests(pve)] == [700]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("http://127.0.0.1/a.img", "has no url"),
        ({"url": "u", "check_sum": "x"}, "no option cloud_templates.noble.check_sum"),
        ({"url": "u", "vm": "big"}, "vm is not a mapping"),
        ({"url": "u", "node": 1}, "node is not text"),
        ({"url": "u", "vm": {"disks": {"slot": "scsi0"}}}, "disks is not a list of mappings"),
        ({"url": "u", "vm": {"vmid": "x"}}, "vmid is not a number"),
        ({"url": "u", "image": {"src": "a"}, "vm": {"clone": "b"}}, "cannot hold image.src, vm.clone"),
    ],
)
def test_a_misshapen_entry_is_named(entry, cause):
    with pytest.raises(Failure, match=cause):
        parse_template("noble", entry)


def test_src_is_found_under_files_on_both_paths(pve, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a.iso").write_bytes(b"an installer")
    (tmp_path / "play.yml").write_text("""
- hosts: localhost
  gather_facts: false
  tasks:
    - drawbridge.proxmox.image: {src: a.iso, node: pve1}
    - drawbridge.proxmox.image: {src: a.iso, node: pve2}
      vars: {proxmox_in_process: false}
    - drawbridge.proxmox.image: {src: b.iso}
""")
    run = playbook(pve.env, tmp_path / "play.yml")
    assert [each.status for each in run.results] == ["changed", "changed", "failed"]
    assert "was not found on the controller" in run.results[-1].result["cause"]
    assert [file.read_bytes() for file in tmp_path.glob("nodes/*/template/iso/a.iso")] == [b"an installer"] * 2


def test_an_iso_over_2_gib_streams_through_the_bastion_in_constant_memory(lab, tmp_path):
    source, size = tmp_path / "big.iso", (2 << 30) + (1 << 20)
    with source.open("wb") as file:
        file.seek(size - 4)
        file.write(b"last")
    # The largest resident set among ansible, its worker and the module's process, in KiB.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-m", "ansible", "adhoc", "localhost", "-m", "drawbridge.proxmox.image"]
    done = subprocess.run(
        [sys.executable, "-c", measure, *command, "-a", f"src={source} node=pve2"],
        env={**lab.env, "LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    source.unlink()
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[-1]) < 200 << 10
    with (lab.dir / "nodes/pve2/template/iso/big.iso").open("rb") as stored:
        stored.seek(size - 4)
        assert stored.read() == b"last"
    assert [login["host"] for login in lab.logins()] == ["bastion"]
