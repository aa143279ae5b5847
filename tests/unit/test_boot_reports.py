"""What cloud-init's files say about a boot, and the record that is kept of it."""

import json

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.boot_record import boot_record
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.mark import notes_of, owner_of
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.boot.report import (
    PowerState,
    Report,
    parse_power_state,
    parse_report,
    ran_in_this_boot,
)
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.edits import Describe, Note

MARK = "drawbridge.proxmox: v1 owner=prod vmid=100 uuid=a"
LINE = "drawbridge.proxmox boot: v1 vmid=100 uuid=a cloud_init=failed provisioning=12ab"


def status(source="DataSourceNoCloud", finished=9.5, errors=(), **levels):
    init = {"errors": errors, "recoverable_errors": levels, "finished": 2.0}
    return json.dumps({"v1": {"datasource": source, "init": init, "modules-final": {"finished": finished}}})


@pytest.mark.parametrize(
    ("text", "result", "report"),
    [
        (None, None, None),
        (status(finished=None), None, None),
        ('{"v1": {"ini', '{"v1": []}', None),
        (status(), None, Report()),
        (None, '{"v1": {"errors": ["a"]}}', Report(errors=("a",))),
        (status(errors=["a"]), None, Report(errors=("a",))),
        (status("DataSourceNone"), None, Report(skipped="it found no data source")),
        (None, '{"v1": {"errors": [], "datasource": "DataSourceNone"}}', Report(skipped="it found no data source")),
        (status(DEPRECATED=["old"], WARNING=["slow\nmore"]), None, Report(warnings=("slow",))),
        (status(WARNING=["Ignoring jinja template for a: s3cret"]), None, Report(("Ignoring jinja template for a",))),
        (
            status(WARNING=["Unhandled unknown content-type (a/b) userdata: 's3cret'"]),
            None,
            Report(("Unhandled unknown content-type (a/b) userdata",)),
        ),
    ],
)
def test_reports(text, result, report):
    assert parse_report(text, result) == report


@pytest.mark.parametrize(
    ("configs", "wanted"),
    [
        ((None, "a: ["), None),
        (("power_state: {mode: reboot}",), PowerState("reboot", 0, True)),
        (("power_state: {delay: '+2'}", "power_state: {mode: halt, delay: 5}"), PowerState("halt", 120, True)),
        (("power_state: {mode: reboot, condition: test -e /a}",), PowerState("reboot", 0, False)),
        (("power_state: {mode: reboot, condition: false}",), None),
    ],
)
def test_power_states(configs, wanted):
    assert parse_power_state(*configs) == wanted


@pytest.mark.parametrize(("semaphore", "ran"), [("512: 1000.5\n", True), ("512: 999.5\n", False), (None, None)])
def test_a_semaphore_tells_in_which_boot_a_job_ran(semaphore, ran):
    assert ran_in_this_boot(semaphore, "cpu 1 2\nbtime 1000\n") is ran


def described(description, uuid="a"):
    return Vm(100, "pve1", {"name": "web01", "smbios1": f"uuid={uuid}", "description": description})


def test_the_record_stands_between_the_notes_and_the_mark_and_outlives_new_notes():
    noted = described(Note({"provisioning": "12ab", "cloud_init": "failed"}).render(described(f"Mine\n\n{MARK}")))
    assert noted.config["description"] == f"Mine\n\n{LINE}\n\n{MARK}"
    assert (notes_of(noted), owner_of(noted)) == ("Mine", "prod")
    assert Describe("Yours", "prod").render(noted) == f"Yours\n\n{LINE}\n\n{MARK}"
    assert Note(dict.fromkeys(boot_record(noted))).render(noted) == f"Mine\n\n{MARK}"


def test_a_clones_record_does_not_count_and_a_later_version_is_refused():
    assert boot_record(described(LINE, uuid="b")) == {}
    with pytest.raises(Failure) as refused:
        boot_record(described(LINE.replace("v1", "v2")))
    assert refused.value.code == "mark_too_new"
