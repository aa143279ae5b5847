"""Guests that become real Samba domain controllers, and a member in another job slice."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from lab import Lab
from lab.windows.ldif import entries
from support.ansible import Run
from support.domain import LOCAL_PASSWORD, WHOAMI, address, assert_failure, inventory, role, run, steps, who
from support.fleet import failures
from support.winrm import WRONG

UP = "drawbridge.proxmox.up"
DOMAIN, BASE = "new.example.com", "DC=new,DC=example,DC=com"
OU = f"OU=Web\\, Ö'st $x,OU=Servers,{BASE}"
SAFE_MODE = {"domain_controller_safe_mode_password": WRONG}
DC1 = {"number": 1, "domain_controller_domain": DOMAIN, "domain_controller_ous": [OU], **SAFE_MODE}
APP = {"number": 2, "domain_join_ou": OU}
# Its local password is not the domain Administrator's, so a login with it after the promotion would be rejected.
DC2 = {
    "number": 3,
    "domain_controller_domain": DOMAIN,
    "domain_controller_name": "vm3",
    "domain_controller_mode": "replica",
    "local_password": "An0ther-local",
    **SAFE_MODE,
}
ADMINISTRATOR = {"PROXMOX_DOMAIN_USER": "NEW\\Administrator", "PROXMOX_DOMAIN_PASSWORD": LOCAL_PASSWORD}


def fleet(lab: Lab, **hosts: dict[str, Any]) -> dict[str, Any]:
    return inventory(lab, hosts, dns=address(1), domain_join_domain=DOMAIN)


def search(lab: Lab, condition: str, *attributes: str) -> list[dict[str, str]]:
    login = ["-U", f"NEW\\Administrator%{LOCAL_PASSWORD}", "--use-kerberos=off", "--configfile=/dev/null"]
    return entries(lab.run_inside(["ldbsearch", "-H", f"ldap://{address(1)}", *login, condition, *attributes]).stdout)


def rejections(lab: Lab) -> list[str]:
    return [line for line in Path(lab.env["LAB_WINDOWS_LOGONS"]).read_text().splitlines() if "rejected" in line]


@pytest.fixture(scope="module")
def lab(ready_lab: Lab) -> Lab:
    return ready_lab


@dataclass(frozen=True)
class Forest:
    controllers: Run
    member: Run
    rejections: list[str]
    bad_password_time: str


@pytest.fixture(scope="module")
def forest(lab: Lab) -> Forest:
    """It takes too long to build one for each test, so none changes it. As under AWX, a slice has only its hosts."""
    with ThreadPoolExecutor() as pool:
        member = pool.submit(run, lab, UP, fleet(lab, app=APP), "-e", "awx_job_id=7", **ADMINISTRATOR)
        controllers = run(lab, UP, fleet(lab, dc1=DC1, dc2=DC2), "-e", "awx_job_id=8", **ADMINISTRATOR)
    assert controllers.rc == 0, controllers.output
    (administrator,) = search(lab, "(sAMAccountName=Administrator)", "badPasswordTime")
    return Forest(controllers, member.result(), rejections(lab), administrator["badPasswordTime"])


def test_each_controller_is_its_own_kdc(lab: Lab, forest: Forest) -> None:
    """On the first, the bare name is the domain's account by now."""
    kerberos = {"ansible_winrm_transport": "kerberos"}
    domain_account = {"ansible_user": "NEW\\Administrator", "ansible_password": LOCAL_PASSWORD}
    hosts = fleet(lab, dc1=DC1 | kerberos, dc2=DC2 | kerberos | domain_account)
    done = run(lab, [{"hosts": "all", "gather_facts": False, "tasks": [{"drawbridge.proxmox.winrm_check": {}}]}], hosts)
    assert [entry.result.get("transport") or entry.result for entry in done.results] == ["kerberos"] * 2


def test_check_mode_plans_a_whole_domain_of_vms_that_do_not_exist(lab: Lab) -> None:
    hosts = {"dc1": DC1 | {"number": 11}, "dc2": DC2 | {"number": 12}, "app": APP | {"number": 13}}
    planned = run(lab, UP, fleet(lab, **hosts), "--check", **ADMINISTRATOR)
    assert steps(planned, "dc1") == [f"create the forest {DOMAIN}", f"create OU=Servers,{BASE}", f"create {OU}"]
    assert steps(planned, "dc2") == [f"become a controller of {DOMAIN}"]
    assert steps(planned, "app") == [f"join {DOMAIN} as app in {OU}"]


def test_a_forest_and_a_further_controller_are_built_in_order(lab: Lab, forest: Forest) -> None:
    assert steps(forest.controllers, "dc1")[:2] == ["rename to dc1", f"create the forest {DOMAIN}"]
    assert steps(forest.controllers, "dc2") == [f"become a controller of {DOMAIN}"]
    assert {entry["cn"] for entry in search(lab, "(primaryGroupID=516)", "cn")} == {"DC1", "VM3"}


def test_a_member_in_another_slice_waits_for_the_controller_and_its_ou(lab: Lab, forest: Forest) -> None:
    assert steps(forest.member, "app") == [f"join {DOMAIN} as app in {OU}"]
    assert f"[app] Waiting for {DOMAIN} (" in forest.member.output
    assert "of 1800 s). vm2 cannot resolve" in forest.member.output
    assert f"It got no answer from {address(1)}." in forest.member.output
    assert [entry["dn"] for entry in search(lab, "(sAMAccountName=APP$)", "cn")] == [f"CN=APP,{OU}"]


def test_the_promotion_owns_its_restart_and_a_starting_controller_gets_no_password(forest: Forest) -> None:
    """The lab rejects every logon from the promotion until the directory has started, seconds after WinRM."""
    assert (forest.rejections, forest.bad_password_time) == ([], "0")


def test_a_rerun_changes_nothing_and_later_tasks_use_the_domain_account(lab: Lab, forest: Forest) -> None:
    before = rejections(lab)
    again = run(lab, role("domain_controller", WHOAMI), fleet(lab, dc1=DC1, dc2=DC2), **ADMINISTRATOR)
    assert steps(again, "dc1") == steps(again, "dc2") == []
    assert who(again, "dc1") == who(again, "dc2") == "NEW\\Administrator"
    assert rejections(lab) == before


def test_patch_refuses_controllers_that_the_inventory_does_not_declare(lab: Lab, forest: Forest, tmp_path) -> None:
    (tasks := tmp_path / "patch.yml").write_text(json.dumps([WHOAMI]))
    hosts = {"dc1": {"number": 1}, "dc2": {"number": 3}, "app": APP}
    # The first is asked through its agent, and the second by LDAP.
    vms = {vm["name"]: vm for vm in lab.cluster.call("GET", "/cluster/resources", type="vm")}
    lab.cluster.inject("POST", f"/{vms['vm3']['vmid']}/agent/exec", status=403, message="Permission check failed")
    done = run(lab, "drawbridge.proxmox.patch", fleet(lab, **hosts), "-e", f"patch_tasks={tasks}", **ADMINISTRATOR)
    problems = [(each["code"], *each["vms"]) for each in failures(done)[0]["problems"]]
    assert sorted(problems) == [("patch_refused", "dc1"), ("patch_refused", "dc2")], done.output


def test_a_second_forest_of_the_same_name_is_refused(lab: Lab, forest: Forest) -> None:
    second = {"number": 2, "domain_controller_domain": DOMAIN, **SAFE_MODE}
    done = run(lab, role("domain_controller"), fleet(lab, second=second))
    assert_failure(done, "second", "domain_exists", f"dc1.{DOMAIN}", "domain_controller_mode to replica")


def test_a_controller_that_has_just_been_switched_on_is_not_taken_for_a_wrong_password(
    lab: Lab, forest: Forest
) -> None:
    call, before = lab.cluster.call, len(rejections(lab))
    vm = next(vm for vm in call("GET", "/cluster/resources", type="vm") if vm["name"] == "vm1")
    for verb in ("stop", "start"):
        call("POST", f"nodes/{vm['node']}/qemu/{vm['vmid']}/status/{verb}")
    done = run(lab, role("domain_controller"), fleet(lab, dc1=DC1 | {"proxmox_winrm_wait": 120}))
    assert steps(done, "dc1") == []
    assert len(rejections(lab)) - before <= 1
