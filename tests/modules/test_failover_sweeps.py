"""`up` with the first API host, or its whole node, lost at one request after another."""

from functools import partial

import pytest

from lab.pve.standalone import every_node
from support.failover import OneRun, each_request, outcome, undisturbed, wait_for_late_writes
from support.modules import guests, in_this_process, vm

pytestmark = in_this_process
WEB = {"name": "web", "owner": "lab", "clone": "debian-13", "state": "started", "agent": False, "timeout": 20}


@pytest.fixture
def site(pve, monkeypatch):
    wait_for_late_writes(monkeypatch, 0)
    with every_node(pve) as site:
        yield site


def with_a_template_on_pve2(site):
    vm(site, name="base", vmid=9100, clone="debian-13", full_clone=True, node="pve2", state="template")
    vm(site, name="other", vmid=9200, clone="debian-13", node="pve1")
    site.cluster.refresh_stats()
    return {**WEB, "clone": "base"}


@pytest.mark.parametrize("acted", [False, True], ids=["before", "after"])
def test_without_the_way_to_the_first_host_up_finishes_and_writes_nothing_twice(site, tmp_path, acted):
    """To the client, a read that was lost is the same whether or not it was handled."""
    vms = [{**WEB, "node": "pve2", "disks": [{"slot": "scsi0", "size": "20G"}]}]
    expected, warned = undisturbed(site, lambda: OneRun(site, tmp_path).up(vms)), []
    for number in each_request(site):
        site.cluster.lose("pve1", after=number, acted=acted, writes=not acted)
        run = OneRun(site, tmp_path)
        assert outcome(site, partial(run.up, vms)) == expected, number
        warned.append(len(run.warnings))
    assert number >= (40 if acted else 4) and warned == [1] * number + [0]


def test_a_write_that_proxmox_only_gets_to_after_the_cut_is_not_sent_again(site, tmp_path, monkeypatch):
    wait_for_late_writes(monkeypatch, 1.5)
    vms = [{**WEB, "node": "pve2"}]
    expected = undisturbed(site, lambda: OneRun(site, tmp_path).up(vms))
    for number in each_request(site):
        site.cluster.lose("pve1", after=number, writes=True, late=0.7)
        assert outcome(site, partial(OneRun(site, tmp_path).up, vms)) == expected, number
    assert number == len(expected["writes"])


def test_a_vm_on_another_node_does_not_notice_that_the_first_one_dies(site, tmp_path):
    """It has a VM, and stays listed as online throughout."""
    site.cluster.set_timing(corosync=3600)
    vms = [{**with_a_template_on_pve2(site), "node": "pve3"}]
    expected = undisturbed(site, lambda: OneRun(site, tmp_path).up(vms))
    for number in each_request(site, step=4):
        site.cluster.lose("pve1", "node", after=number, acted=True)
        assert outcome(site, partial(OneRun(site, tmp_path).up, vms)) == expected, number
    assert number > 30


@pytest.mark.parametrize("how", ["node", "pveproxy", "pmxcfs", "quorum"])
def test_a_new_vm_that_was_planned_for_the_lost_node_gets_another(site, tmp_path, how):
    site.cluster.set_timing(corosync=3600, unauthorized=0)
    vms, run = [with_a_template_on_pve2(site)], OneRun(site, tmp_path)
    (entry,) = run.plan(vms)
    site.cluster.lose("pve1", how)

    assert run.apply(vms, [{**entry, "node": "pve1"}]) == []
    assert OneRun(site, tmp_path).up([{**vms[0], "name": "late"}]) == []

    site.cluster.mend()
    made = {each["name"]: each["node"] for each in guests(site)}
    assert sorted(made) == ["late", "web"] and "pve1" not in made.values()
    assert len(run.warnings) == 1


def test_a_vm_on_the_lost_node_fails_and_gets_no_twin(site, tmp_path):
    web = with_a_template_on_pve2(site)
    vm(site, **web, node="pve1")
    site.cluster.refresh_stats()
    run = OneRun(site, tmp_path)
    entries = run.plan([web])
    site.cluster.lose("pve1", "node")

    (failure,) = run.apply([web], entries)

    site.cluster.mend()
    assert failure.startswith("node_offline") and [each["name"] for each in guests(site)] == ["web"]
