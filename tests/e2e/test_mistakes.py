"""What a newcomer gets wrong in an inventory or on the command line is neither ignored nor half done."""

from pathlib import Path

import pytest
import yaml

from support.ansible import playbook
from support.modules import config_of, guests, vm, writes

ROOT = Path(__file__).parents[2]
UP, DOWN, PRUNE = (f"drawbridge.proxmox.{name}" for name in ("up", "down", "prune"))
ARMED = ("-e", "confirm=true")
VM = {"clone": "debian-13", "state": "present"}
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb0mQ1yL3k7p0yM3n9Qh6vJz8c2X5d4F1a7S9e0R2tU"
OWN_PLAY = {"hosts": "all", "gather_facts": False, "tasks": [{"name": "Own", "debug": {}, "tags": "nginx"}]}


@pytest.fixture
def pve(start_api):
    site = start_api("pve")
    vm(site, name="postgres", clone="debian-13", owner="lab")
    return site


def fleet(**hosts):
    return {"all": {"vars": {"provision_owner": "lab"}, "hosts": {"a": {"provision_vm": VM}, **hosts}}}


@pytest.mark.parametrize("name", ["up", "down", "prune", "ssh_config"])
def test_a_misspelt_declaration_stops_the_playbook_before_any_change(pve, tmp_path, name):
    """The VM has nothing of its host's name, so it would be an orphan."""
    hosts, mark = fleet(db={"provison_vm": {"name": "postgres"}}), len(pve.requests())
    extra = ("-e", "preflight_enabled=false", "-e", f"ssh_config_file={tmp_path}/ssh")
    run = playbook(pve.env, f"drawbridge.proxmox.{name}", *ARMED, *extra, inventory=hosts)
    (failure,) = (each.result for each in run.results if each.status == "failed")
    assert failure["cause"] == "There is no variable provison_vm, which is set for db."
    assert failure["fix"].startswith("Did you mean provision_vm?")
    assert (run.rc, writes(pve, mark)) == (2, [])


def test_a_variable_that_another_host_uses_passes_and_relative_files_are_found(pve, tmp_path):
    (tmp_path / "inventory/keys").mkdir(parents=True)
    (tmp_path / "inventory/keys/ops.pub").write_text(KEY)
    (tmp_path / "windows.yml").write_text("Not the collection's")
    looked_up = {
        "description": "{{ lookup('file', 'windows.yml') }}",
        "cloud_init": {"ssh_keys": ["{{ lookup('file', 'keys/ops.pub') }}"]},
    }
    hosts = fleet(a={"provision_vm": {**VM, **looked_up}}, b={"provision_vm": "{{ provision_vm_defaults }}"})
    hosts["all"]["vars"]["provision_vm_defaults"] = VM
    (tmp_path / "inventory/fleet.yml").write_text(yaml.safe_dump(hosts))
    role = {"hosts": "a", "gather_facts": False, "roles": ["drawbridge.proxmox.provision"]}
    (tmp_path / "site.yml").write_text(yaml.safe_dump([{"import_playbook": UP}, role]))
    run = playbook(pve.env, tmp_path / "site.yml", "--limit", "a", inventory=tmp_path / "inventory/fleet.yml")
    assert (run.rc, run.stats["a"]["changed"]) == (0, 1), run.output
    config = config_of(pve, guests(pve)[-1])
    assert config["description"].startswith("Not the collection's") and "AAAAC3" in config["sshkeys"]


@pytest.mark.parametrize(
    ("plays", "args", "hosts", "words"),
    [
        (UP, ["--tags", "web"], fleet(), f"--tags web selects nothing: {UP} runs whole or not at all"),
        ([{"import_playbook": DOWN, "tags": "gone"}], ["--tags", "goen"], fleet(), "--tags goen selects nothing"),
        (UP, [], None, "no inventory was given"),
        (UP, [], {"web": {"web01": {"provision_vm": VM}}}, "Skipping unexpected key (web01) in group (web). In a YAML"),
    ],
    ids=["tags", "tags of an AWX job", "no inventory", "indentation"],
)
def test_a_run_that_would_do_nothing_fails(plays, args, hosts, words):
    run = playbook({}, plays, *args, inventory=hosts)
    assert (run.rc, run.results, words in " ".join(run.output.split())) == (4, [], True), run.output


def test_tags_skip_a_playbook_whole_and_aloud_or_run_it_whole(pve):
    plays = [
        {"import_playbook": UP},
        {"import_playbook": PRUNE, "tags": "prune"},
        {"import_playbook": DOWN},
        OWN_PLAY,
    ]
    mark = len(pve.requests())
    run = playbook(pve.env, plays, *ARMED, "--tags", "nginx", inventory=fleet())
    assert (run.rc, [each.task for each in run.results], pve.requests()[mark:]) == (0, ["Own"], [])
    said = " ".join(run.output.split())
    assert f"--tags nginx skips all of {UP}. Later plays" in said and f"--tags nginx skips all of {DOWN}." in said
    assert said.count(f"{PRUNE} is skipped") == 1 and said.count("PLAY [") == 1
    plays[0]["tags"] = "always"
    run = playbook(pve.env, plays[:-1], *ARMED, "--tags", "nginx", inventory=fleet())
    assert (run.rc, sorted(each["name"] for each in guests(pve))) == (0, ["a", "postgres"]), run.output


def test_no_task_has_a_tag_so_that_none_runs_without_the_others():
    files = [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("playbooks/plays/**/*.yml"), *ROOT.glob("roles/*/tasks/*.yml")]
    assert [file.name for file in files if " tags:" in file.read_text()] == []


def test_every_playbook_begins_by_looking_at_the_tags():
    for file in ROOT.glob("playbooks/*.yml"):
        first = yaml.safe_load(file.read_text())[0]
        if imported := first.get("ansible.builtin.import_playbook"):
            first = yaml.safe_load((file.parent / imported).read_text())[0]
        assert any(f"_hosts', '{stage}'" in first["hosts"] for stage in ("start", "localhost")), file.name
