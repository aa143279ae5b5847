"""A template against the image that is declared for it."""

import hashlib

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template import claim
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.build import Build
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from lab.pve import standalone
from support.ansible import playbook
from support.mirror import QCOW2, mirror
from support.modules import config_of, guests, vm, writes

RIGHT, OTHER = (f"sha256:{hashlib.sha256(content).hexdigest()}" for content in (QCOW2, b"newer"))


@pytest.fixture
def url():
    with mirror() as port:
        yield f"http://127.0.0.1:{port}/noble.img"


@pytest.fixture
def pve(tmp_path):
    with standalone(tmp_path, 9) as site:
        site.cluster.set_timing(task=0)
        yield site


def build(pve, *, check=False, **entry):
    warnings = []
    settings = resolve_settings({}, {}, pve.env)
    result = Build(parse_template("noble", entry), settings, Invocation(check, False, warnings.append)).run()
    return {**result, "warnings": warnings}


def test_a_plan_shows_a_changed_url_or_checksum_and_no_run_touches_the_template(pve, url):
    build(pve, url=url, checksum=RIGHT)
    assert build(pve, url=url, checksum=RIGHT, vm={"description": "Notes"})["steps"] == ["set description"]
    mark, moved = len(pve.requests()), url.replace("noble", "v2/noble")
    for entry, changed in [
        ({"url": url, "checksum": RIGHT.upper()}, []),
        ({"url": f"{url}?signature=new"}, []),
        ({"url": moved, "checksum": RIGHT}, []),
        ({"url": moved}, ["url"]),
        ({"url": url, "checksum": OTHER}, ["checksum"]),
        ({"url": moved, "checksum": OTHER}, ["url", "checksum"]),
    ]:
        plan, real = build(pve, check=True, **entry), build(pve, **entry)
        assert (plan["outdated"], bool(plan["steps"]), bool(real["warnings"])) == (changed, *[bool(changed)] * 2)
        assert (real["ready"], real["steps"]) == (True, [])
    assert writes(pve, mark) == []
    assert "image=" not in config_of(pve, vm(pve, name="web01", clone="noble", owner="lab"))["description"]


def test_up_in_check_mode_is_not_clean_and_names_the_template(pve, url):
    build(pve, url=url)
    host = {"provision_vm": {"clone": "noble", "state": "present"}}
    vm(pve, name="web01", clone="noble", owner="lab")
    variables = {"provision_owner": "lab", "cloud_templates": {"noble": {"url": url.replace("noble", "v2/noble")}}}
    inventory = {"all": {"hosts": {"web01": host}, "vars": variables}}
    run = playbook(pve.env, "drawbridge.proxmox.up", "--check", inventory=inventory)
    changed = [each.result["steps"] for each in run.results if each.status == "changed"]
    assert (run.rc, changed) == (0, [["noble waits for a rebuild: its url changed"]]), run.output
    assert "The url of cloud_templates.noble changed" in run.output


def test_a_template_whose_mark_names_no_image_is_judged_by_the_stored_image(pve, url):
    built = build(pve, url=url)
    earlier = config_of(pve, built)["description"].partition(" image=")[0]
    pve.cluster.call("PUT", f"/nodes/pve1/qemu/{built['vmid']}/config", description=earlier)
    same = build(pve, url=url, checksum=RIGHT)
    assert (same["steps"], same["warnings"]) == ([], [])
    assert build(pve, url=url.replace("noble", "v2/noble"))["outdated"] == ["url"]


def test_a_build_that_another_declaration_finishes_keeps_the_name_of_its_real_image(pve, url, monkeypatch):
    monkeypatch.setattr(claim, "IDLE_SECONDS", 0)
    pve.cluster.inject("POST", "/template$", status=500)
    assert build(pve, url=url)["failed"]
    assert build(pve, url=f"{url}.v2.img")["ready"]
    assert (build(pve, url=f"{url}.v2.img")["outdated"], build(pve, url=url)["outdated"]) == (["url"], [])


def test_a_disk_smaller_than_the_image_leaves_no_vm(pve, url):
    result = build(pve, url=url, vm={"disks": [{"slot": "scsi0", "size": "1G"}]})
    assert (result["code"], guests(pve)) == ("disk_would_shrink", [])
