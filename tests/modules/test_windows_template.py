"""Windows templates from an ISO, against the lab's installer. The script on the answer ISO runs in real PowerShell."""

import hashlib
import re

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._template import claim
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.windows import watch
from lab.pve.access import usual_privileges
from support.fleet import planned
from support.mirror import QCOW2, mirror
from support.modules import config_of, guests, writes
from support.windows_template import Killed, answer_isos, build, drive_c, entry, installing, killed_at, put_iso, sent

KEY = "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"


@pytest.fixture
def site(request, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "LONGEST_PAUSE", 0.2)
    monkeypatch.setattr(claim, "IDLE_SECONDS", 0.5)
    with installing(tmp_path, getattr(request, "param", 9)) as site:
        yield site


def test_a_template_is_built_and_nothing_of_the_build_stays(site, tmp_path):
    passwords = []

    def note_password(line):
        said.append(line)
        for file in answer_isos(tmp_path):
            passwords.extend(re.findall(rb"<Value>(Aa1-\w+)", file.read_bytes()))

    said = []
    declared = entry({"vm": {"disks": [{"slot": "sata2", "size": 5}], "cloud_init": {}, "config": {"sata2.ssd": 1}}})
    result = build(site, declared, progress=note_password)
    assert (result.get("msg"), result["ready"], result["warnings"]) == (None, True, [])
    config = config_of(site, result)
    assert (config["template"], config["boot"], config["bios"], config["localtime"]) == (1, "order=scsi0", "ovmf", 0)
    assert config["sata2"].endswith(",ssd=1")
    assert "size=40G" in config["scsi0"] and "size=5G" in config["sata2"] and "tpmstate0" in config
    assert not re.search(r"iso/|link_down|Not ready|unused|sata[01]", str(config))
    phases = [re.sub(r"^win: | \(.*", "", line) for line in said if re.match("win: (?!Waiting)", line)]
    assert phases[0] == "booting from the ISO" and "installing Windows Server 2025" in phases
    assert phases[-2:] == ["running sysprep", "generalised; shutting down and converting"]

    (password,) = set(passwords)
    files = {str(each): each.read_bytes() for each in drive_c(tmp_path).rglob("*") if each.is_file()}
    assert [name for name, content in files.items() if password in content or b"<Password>" in content] == []
    assert password.decode() not in str([result, said, config]) and answer_isos(tmp_path) == []
    assert (drive_c(tmp_path) / "partitions").read_text() == "Basic"

    since = len(site.requests())
    assert (build(site, declared)["steps"], writes(site, since)) == ([], [])
    changed = build(site, {**declared, **entry(edition="datacenter", scripts=["exit 0"])}, check=True)
    assert changed["outdated"] == ["windows.edition", "windows.scripts"]
    unbootable = entry({"vm": {"firmware": "seabios"}})
    assert (build(site, unbootable)["outdated"], writes(site, since)) == (["vm.firmware"], [])
    (template,) = planned(site, [{"name": "a", "clone": "win"}], templates={"win": unbootable})["plan"]["templates"]
    assert (template["action"], template["steps"]) == ("rebuild", [])


@pytest.mark.parametrize("site", [8], indirect=True)
def test_windows_11_from_urls_with_scripts_that_restart_and_go_online(site, tmp_path):
    note = "Add-Content -LiteralPath (Join-Path $env:SystemRoot order) -Encoding utf8 -Value"
    scripts = [
        f"{note} 'eins <&> ü'; Install-WindowsFeature Hyper-V; exit 3010",
        f"{note} zwei; break",
        f"Stop-Transcript; {note} drei; Install-WindowsFeature DNS; Restart-Computer -Force; {note} vier",
    ]
    with mirror() as port:
        base, checksum = f"http://reader:url-secret@127.0.0.1:{port}/isos", hashlib.sha256(QCOW2).hexdigest()
        media = {"iso": f"{base}/?linkid=1", "drivers": f"{base}/virtio-win.iso", "iso_checksum": f"sha256:{checksum}"}
        result = build(site, entry({"node": "pve2"}, release=11, scripts=scripts, **media))
    assert (result.get("msg"), result["node"], "url-secret" in str(result)) == (None, "pve2", False)
    assert (drive_c(tmp_path) / "Windows/order").read_text().split("\n") == ["eins <&> ü", "zwei", "drei", ""]
    assert {each.name[:7] for each in (drive_c(tmp_path) / "Windows/Setup/drawbridge").iterdir()} == {"status-"}
    stored = sorted(re.sub(r"-\w{8}\.iso", "", each.name) for each in tmp_path.glob("nodes/pve2/template/iso/*"))
    assert stored == ["virtio-win", "windows-11"]


def test_a_bios_build_needs_no_console_and_goes_to_the_node_that_has_the_iso(site, tmp_path):
    put_iso(tmp_path, "server-2019.iso", "pve3", language="de-DE", evaluation=False)
    put_iso(tmp_path, "virtio-win.iso", "pve3")
    token, secret = site.cluster.add_token(usual_privileges(9) - {"VM.Console"})
    options = {"iso": "local:iso/server-2019.iso", "language": "de-DE", "product_key": KEY, "edition": "Standard Core"}
    declared = entry({"vm": {"firmware": "seabios"}}, release=2019, timezone="W. Europe Standard Time", **options)
    result = build(site, declared, env={"PROXMOX_TOKEN_ID": token, "PROXMOX_TOKEN_SECRET": secret, "PROXMOX_USER": ""})
    assert (result.get("msg"), result["node"], sent(site, "sendkey")) == (None, "pve3", [])
    assert config_of(site, result)["ostype"] == "win10" and KEY not in str([result, config_of(site, result)])


def test_a_missed_prompt_costs_a_reset(site, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "PROMPT_SECONDS", 3)
    put_iso(tmp_path, "windows-2025.iso", missed_prompts=1)
    with pytest.raises(Killed):
        build(site, entry(), progress=killed_at("installing"))
    assert len(sent(site, "reset")) >= 1


@pytest.mark.parametrize(
    ("iso", "drivers", "windows", "code", "words"),
    [
        ({"missed_prompts": 9}, {}, {}, "windows_iso_not_booted", "in 3 tries"),
        ({}, {"systems": ["2k22"]}, {"idle_timeout": 3}, "windows_setup_dialog", r"vioscsi\2k25"),
        ({}, {"agent": False}, {"idle_timeout": 3}, "windows_agent_missing", "qemu-ga-x86_64.msi"),
        ({}, {}, {"scripts": "Install-WindowsFeature DNS"}, "windows_sysprep_failed", "that require a reboot"),
        ({}, {}, {"scripts": ["1", "Get-Item /a-secret; 2"]}, "windows_script_failed", "Entry 2 of windows.scripts"),
        ({}, {}, {"timezone": "Mars Standard Time"}, "windows_step_failed", "'Mars Standard Time' was not found"),
        ({}, {"agent": False}, {"timeout": 2}, "windows_install_stalled", "After 2 s"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("windows") else "",
)
def test_a_stuck_install_is_named_and_its_vm_kept(site, tmp_path, monkeypatch, iso, drivers, windows, code, words):
    monkeypatch.setattr(watch, "PROMPT_SECONDS", 0.3 if iso else 60)
    put_iso(tmp_path, "windows-2025.iso", **iso)
    put_iso(tmp_path, "virtio-win.iso", **drivers)
    result = build(site, entry(**windows))
    assert (result["code"], words in result["msg"], "a-secret" in str(result)) == (code, True, False), result["msg"]
    (kept,) = guests(site)
    assert (kept["status"], kept.get("template"), answer_isos(tmp_path)) == ("running", None, [])
    assert config_of(site, kept)["sata2"].startswith("none") and "kept for a look" in result["fix"]
    assert result["warnings"] == []


@pytest.mark.parametrize("lacking", ["VM.Console", "Datastore.Allocate"])
def test_a_missing_privilege_leaves_nothing(site, tmp_path, lacking):
    token, secret = site.cluster.add_token(usual_privileges(9) - {lacking})
    result = build(site, entry(), env={"PROXMOX_TOKEN_ID": token, "PROXMOX_TOKEN_SECRET": secret, "PROXMOX_USER": ""})
    assert (result["code"], lacking in result["msg"]) == ("permission_denied", True)
    assert (guests(site), sent(site, "upload")) == ([], [])


def test_a_missing_iso_is_refused_before_any_write(site):
    assert (build(site, entry(iso="local:iso/gone.iso"))["code"], writes(site)) == ("volume_not_found", [])


def test_a_vm_that_cannot_start_leaves_nothing(site, tmp_path):
    result = build(site, entry({"vm": {"cpu": {"cores": 65}}}))
    assert ("vcpus allowed" in result["cause"], guests(site), answer_isos(tmp_path)) == (True, [], [])
