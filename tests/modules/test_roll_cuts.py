"""A restart, a rebuild and its undoing, cut off at each of their requests. The next run finishes."""

import pytest

from support.cuts import between_writes
from support.modules import in_this_process, vm
from support.rebuilt import DB, NEW, assert_tidy, contents, create, rebuild, with_templates
from support.roll import fail, forecast, interrupt, take_turn

pytestmark = in_this_process
TPM = {**NEW, "tpm": {}}


@pytest.fixture
def site(tmp_path):
    with with_templates(tmp_path) as pve:
        yield pve


def test_a_restart(site):
    create(site)
    vm(site, name="db", cpu={"cores": 2})
    entry, held, checks = forecast(site, "restart", DB), contents(site), []

    def run(entry=entry):
        take_turn(site, "restart", DB, entry, after=lambda: checks.append(site.cluster.state.vms[100].config["cores"]))

    for requests in between_writes(site, run):
        if (again := forecast(site, "restart", DB))["roll"]:
            run(again)
        assert (checks[-1:], contents(site)) == (["2"], held), requests
        assert_tidy(site, 2)
        checks.clear()
    assert requests > 10


def test_a_rebuild(site):
    create(site, tpm={})
    entry, (old, _volumes), checked = forecast(site, "rebuild", TPM), contents(site), []

    def check():
        assert old["scsi0"] in [each.disk_id for each in site.cluster.state.storages.volumes("pve2", "shared").values()]
        checked.append(contents(site)[0])

    for requests in between_writes(site, lambda: take_turn(site, "rebuild", TPM, entry, after=check)):
        again, job = rebuild(site, TPM, after=check)
        assert job is None or (job.failure, job.steps) == (None, again["roll"]), requests
        new = contents(site)[0]
        assert (checked[-1], {slot for slot in old if old[slot] != new[slot]}) == (new, {"scsi0", "tpmstate0"})
        assert_tidy(site, 3)
        assert "9101" in site.cluster.state.vms[100].config["scsi0"]
    assert requests > 80


def test_the_way_back(site):
    create(site, tpm={})
    entry, held = forecast(site, "rebuild", TPM), contents(site)
    with pytest.raises(KeyboardInterrupt):
        take_turn(site, "rebuild", TPM, entry, after=interrupt)
    entry, reverted = forecast(site, "rebuild", TPM), {**TPM, "clone": "old"}
    for requests in between_writes(site, lambda: take_turn(site, "rebuild", TPM, entry, after=fail)):
        on_the_new_disk = "stage=check" in site.cluster.state.vms[100].config["description"]
        rebuild(site, reverted, after=fail if on_the_new_disk else lambda: None)
        assert contents(site) == held, requests
        assert_tidy(site, 3)
    assert requests > 30
