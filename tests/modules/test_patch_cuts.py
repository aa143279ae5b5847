"""A patch and its rollback, cut off in each state that their requests leave. The next run names it and finishes."""

import pytest

from support.cuts import between_writes
from support.modules import in_this_process, writes
from support.patch import disk, forecast, patch, stored, with_a_vm
from support.roll import fail

pytestmark = in_this_process


@pytest.mark.parametrize(
    ("fails", "under_ha", "states"),
    [(False, False, 6), (True, True, 9)],
    ids=["success", "rollback under HA"],
)
def test_the_next_run_names_the_state_and_loses_nothing(tmp_path, fails, under_ha, states):
    with with_a_vm(tmp_path) as site:
        if under_ha:
            site.cluster.manage_with_ha(100)
        notes, cuts = stored(site).config["description"], []

        def run():
            disk(site).clear()
            patch(site, lambda: disk(site).append("patched"), after=fail if fails else lambda: None)

        for requests in between_writes(site, run):
            cuts.append(requests)
            entry, left, mark = forecast(site), list(stored(site).snapshots), len(site.requests())
            named = [each["code"] for each in entry["notices"]] == ["patch_unfinished"]
            assert entry["problems"] == [] and (named or not left), requests
            assert bool(entry["unfinished"]) == (stored(site).config["description"] != notes), requests
            disk(site).append("written since")
            since = [*disk(site)]
            again = patch(site, lambda: disk(site).append("bad"), after=fail)
            [rollback] = (each for each in writes(site, mark) if each.endswith("/rollback"))
            assert (disk(site), again.patch["snapshot"] in rollback) == (since, True), requests
            # A snapshot stays only as the way back from a patch that has not passed its checks.
            assert set(stored(site).snapshots) <= set(left if "patched" in since or "half" in str(entry) else ())
            assert bool(stored(site).snapshots) >= (fails and "patched" in since), requests
            assert patch(site).failure is None, requests
            vm = stored(site)
            assert (vm.snapshots, vm.running, vm.config["description"], disk(site)) == ({}, True, notes, since)
        assert len(cuts) == states
