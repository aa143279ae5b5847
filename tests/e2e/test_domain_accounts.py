"""Two inventories that share a real Samba domain, and members that the roles did not join.

Each fixture is a stage, as in test_domain_join.py. The VM of `app01` is vm1, and that of `app01.staging` is vm4.
"""

import re
from dataclasses import dataclass
from typing import Any

import pytest

from lab import Lab
from support.ansible import Run
from support.domain import accounts, address, assert_failure, disk, inventory, run, steps, vms
from support.modules import config_of, vm, writes
from support.winrm import Guest, join

UP, DOWN = "drawbridge.proxmox.up", "drawbridge.proxmox.down"
PROD, STAGING = {"number": 1}, {"number": 4, "provision_owner": "staging"}
# vm2 is a member from before there were records, and vm3 one that was made and joined by hand.
OLD, ERP = {"number": 2}, {"number": 3, "provision_adopt": True}

Accounts = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Stage:
    run: Run
    before: Accounts
    after: Accounts
    writes: list[str]


def stage(lab: Lab, plays: str, hosts: dict[str, Any], *args: str, **shared: Any) -> Stage:
    before, since = accounts(lab), len(lab.requests())
    done = run(lab, plays, inventory(lab, hosts, **shared), *args)
    return Stage(done, before, accounts(lab), [each for each in writes(lab, since) if "/agent" not in each])


def description(lab: Lab, name: str) -> str:
    return str(config_of(lab, vms(lab)[name])["description"])


def describe(lab: Lab, name: str, text: str) -> None:
    lab.cluster.call("PUT", "/nodes/{node}/qemu/{vmid}/config".format(**vms(lab)[name]), description=text)


@pytest.fixture(scope="module")
def lab(windows_lab: Lab) -> Lab:
    windows_lab.cluster.add_template("windows-2025-ready")
    return windows_lab


@pytest.fixture(scope="module")
def first(lab: Lab) -> Stage:
    alone = {"domain_join_state": "absent"}
    done = stage(lab, UP, {"app01": PROD, "vm2": OLD | alone, "vm3": ERP | alone})
    assert done.run.rc == 0, steps(done.run, "app01")
    join(lab, *(Guest(f"vm{number}", address(number), disk(lab, number)) for number in (2, 3)))
    describe(lab, "vm2", description(lab, "vm2").splitlines()[-1])
    describe(lab, "vm3", "Made by hand")
    return done


@pytest.fixture(scope="module")
def second(lab: Lab, first: Stage) -> Stage:
    return stage(lab, UP, {"app01.staging": STAGING, "vm2": OLD, "erp-prod": ERP})


def test_a_join_is_recorded_on_the_vm_and_marked_in_the_directory(lab: Lab, first: Stage) -> None:
    account, vmid = first.after["app01"], vms(lab)["vm1"]["vmid"]
    assert steps(first.run, "app01") == ["join corp.example.com as app01"]
    assert f" domain=corp.example.com name=app01 sid={account['objectSid']}\n" in description(lab, "vm1")
    mark = rf"drawbridge\.proxmox: v1 machine=S-1-5-21\S+ owner=lab cluster=\w{{16}} vmid={vmid} uuid=\S+ vm=vm1"
    assert re.fullmatch(mark, account["description"])


def test_a_second_inventory_does_not_take_over_a_live_servers_account(second: Stage) -> None:
    assert_failure(second.run, "app01.staging", "domain_account_in_use", "belongs to vm1 (VM", "domain_join_name")
    assert second.after["app01"] == second.before["app01"]


def test_a_member_from_before_there_were_records_is_unchanged(lab: Lab, second: Stage) -> None:
    assert (steps(second.run, "vm2"), second.run.stats["vm2"]["changed"]) == ([], 0)
    assert not [each for each in second.writes if f"/{vms(lab)['vm2']['vmid']}/" in each]
    assert second.after["vm2"] == second.before["vm2"]


def test_an_adopted_member_keeps_its_name(lab: Lab, second: Stage) -> None:
    assert steps(second.run, "erp-prod") == ["record the computer account vm3"]
    assert second.after.keys() == {"app01", "vm2", "vm3"}
    assert f"name=vm3 sid={second.after['vm3']['objectSid']}" in description(lab, "vm3")


def test_check_mode_plans_the_domain_behind_the_steps_of_windows_bootstrap(lab: Lab, second: Stage) -> None:
    hosts = {"app01": PROD | {"domain_join_state": "absent"}, "erp-prod": ERP | {"domain_join_name": "erp"}}
    planned = stage(lab, UP, hosts, "--check", windows_bootstrap_method="agent")
    bootstrap = [entry for entry in planned.run.results if entry.task.endswith("windows_bootstrap : Set up Windows")]
    assert [entry.status for entry in bootstrap] == ["changed"] * 2
    assert steps(planned.run, "app01") == ["leave corp.example.com"]
    assert steps(planned.run, "erp-prod") == ["rename to erp"]
    assert (planned.after, planned.writes) == (planned.before, [])


@pytest.fixture(scope="module")
def rebuilt(lab: Lab, second: Stage) -> Stage:
    """vm1 goes without `down`. Staging tries again under a name that only a member with no record has."""
    vm(lab, name="vm1", state="absent", owner="lab")
    (disk(lab, 3) / "clock.json").write_text('{"offset": -3600}')
    hosts = {
        "app01": PROD | {"domain_join_server": lab.env["LAB_DC_ADDRESS"]},
        "erp-prod": ERP | {"domain_join_name": "erp"},
        "vm2.staging": STAGING,
    }
    return stage(lab, UP, hosts)


def test_a_rebuilt_vm_joins_over_its_account_also_with_a_controller_given_by_address(rebuilt: Stage) -> None:
    assert steps(rebuilt.run, "app01") == ["join corp.example.com as app01"]
    old, new = rebuilt.before["app01"], rebuilt.after["app01"]
    assert old["objectSid"] == new["objectSid"]
    assert old["description"] != new["description"]


def test_a_member_is_renamed_when_a_name_is_given_and_a_skewed_clock_only_warns(lab: Lab, rebuilt: Stage) -> None:
    assert steps(rebuilt.run, "erp-prod") == ["rename to erp"]
    assert f"name=erp sid={rebuilt.before['vm3']['objectSid']}" in description(lab, "vm3")
    assert "60 minutes behind" in " ".join(rebuilt.run.output.split())


def test_an_account_that_nobody_has_marked_is_not_taken_over(rebuilt: Stage) -> None:
    assert_failure(rebuilt.run, "vm2.staging", "domain_account_in_use", "nothing shows", "disable or delete it")
    assert rebuilt.after["vm2"] == rebuilt.before["vm2"]


def test_down_deletes_what_its_dry_run_lists_and_spares_another_inventorys_account(lab: Lab, rebuilt: Stage) -> None:
    hosts = {"app01.staging": STAGING, "vm2": OLD | {"domain_join_server": "dc.invalid"}, "erp-prod": ERP}
    dry = stage(lab, DOWN, hosts)
    assert sorted(re.findall(r"Would delete the computer account (\S+)", dry.run.output.lower(), re.I)) == [
        "erp",
        "vm2",
    ]
    assert (dry.after, dry.writes) == (dry.before, [])

    real = stage(lab, DOWN, hosts, "-e", "confirm=true")
    assert (real.run.rc, real.after, list(vms(lab))) == (0, {"app01": real.before["app01"]}, ["vm1"])
    assert_failure(real.run, "app01.staging", "domain_account_not_removed", "belongs to vm1 (VM", "delete it yourself")
