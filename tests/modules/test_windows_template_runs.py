"""Builds of a Windows template that meet another run, or are cut off."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._template import claim
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.windows import watch
from support.modules import config_of, guests, vm, writes
from support.windows_template import Killed, answer_isos, build, drive_c, entry, installing, killed_at, sent


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "LONGEST_PAUSE", 0.2)
    monkeypatch.setattr(claim, "IDLE_SECONDS", 0.5)
    with installing(tmp_path) as site:
        yield site


def test_a_failure_reaches_the_run_that_waited_and_the_next_run_starts_anew(site, monkeypatch):
    monkeypatch.setattr(claim, "IDLE_SECONDS", 3)
    with ThreadPoolExecutor(2) as runs:
        results = list(runs.map(lambda _run: build(site, entry(edition=9, idle_timeout=3)), range(2)))
    assert [each["code"] for each in results] == ["windows_setup_dialog"] * 2 and len(sent(site, "start")) == 1
    failed = config_of(site, *guests(site))["smbios1"]
    assert "finished or replaced" in str(build(site, entry(), check=True)["steps"])
    result = build(site, entry())
    assert result["ready"] and config_of(site, *guests(site))["smbios1"] != failed


def test_runs_that_all_watch_one_install_convert_it_once(site, tmp_path, monkeypatch):
    monkeypatch.setattr(claim, "IDLE_SECONDS", 3)
    with ThreadPoolExecutor(3) as runs:
        results = list(runs.map(lambda _run: build(site, entry(scripts="Start-Sleep 5")), range(3)))
    assert [each.get("msg") for each in results] == [None] * 3
    assert sum(any("running" in line for line in each["progress"]) for each in results) > 1
    assert (len(sent(site, "start")), len(sent(site, "template")), answer_isos(tmp_path)) == (1, 1, [])


def test_the_next_run_goes_on_from_where_one_was_killed(site, tmp_path):
    for words in ("starting Windows Setup|installing", "shutting down"):

        def progress(line, words=words):
            if re.search(words, line):
                raise Killed

        with pytest.raises(Killed):
            build(site, entry(), progress=progress)
    assert (build(site, entry())["ready"], len(sent(site, "start")), answer_isos(tmp_path)) == (True, 1, [])


def test_a_system_that_has_booted_since_sysprep_is_not_converted(site, tmp_path):
    with pytest.raises(Killed):
        build(site, entry(), progress=killed_at("shutting down"))
    (drive_c(tmp_path) / "Windows/Setup/State/State.ini").write_text("ImageState=IMAGE_STATE_COMPLETE")
    result = build(site, entry())
    assert (result["code"], "IMAGE_STATE_COMPLETE" in result["cause"]) == ("windows_sysprep_failed", True)
    assert sent(site, "template") == []


def test_one_that_is_off_may_have_booted_and_is_not_converted(site):
    with pytest.raises(Killed):
        build(site, entry(), progress=killed_at("shutting down"))
    site.cluster.call("POST", "/nodes/pve1/qemu/100/status/stop")
    with pytest.raises(Killed):
        build(site, entry(), progress=killed_at("booting"))
    assert (len(sent(site, "start")), sent(site, "template")) == (2, [])


def test_a_lost_answer_does_not_lose_the_verdict_or_leave_the_answers(site, tmp_path):
    def lose_the_next_write(line):
        if "starting Windows Setup" in line:
            site.cluster.inject("PUT", "/config$", drop="after")

    result = build(site, entry(edition=9, idle_timeout=3), progress=lose_the_next_write)
    assert ("waits at a dialog" in result["cause"], answer_isos(tmp_path)) == (True, [])


def test_an_install_of_an_earlier_declaration_is_replaced_and_a_stopped_one_is_named(site, tmp_path):
    with pytest.raises(Killed):
        build(site, entry(edition="datacenter"), progress=killed_at("booting"))
    first = config_of(site, *guests(site))["smbios1"]

    def stop(line):
        if "Windows" in line and line.startswith("win: "):
            site.cluster.call("POST", "/nodes/pve1/qemu/100/status/stop")

    assert build(site, entry(), progress=stop)["code"] == "windows_install_interrupted"
    assert config_of(site, *guests(site))["smbios1"] != first and answer_isos(tmp_path) == []


def test_a_vm_that_only_shares_the_name_and_the_owner_is_never_taken_for_a_leftover(site):
    vm(site, name="win", owner="drawbridge/templates", clone="debian-13")
    since = len(site.requests())
    assert (build(site, entry())["code"], writes(site, since)) == ("vm_not_owned", [])
