"""Members of a real Samba domain, through the bastion.

PowerShell is slow to start, so the tests share twelve guests. Each fixture is a stage of their life: one playbook run,
in which every case is a host.
"""

import json
from typing import Any

import pytest

from lab import Lab
from lab.windows.domains import BASE, OU
from lab.windows.ldif import password_line
from lab.windows.readback import bad_password_count, is_locked, ldap_tool
from support.ansible import Run
from support.domain import (
    LOCAL_PASSWORD,
    WHOAMI,
    accounts,
    address,
    assert_failure,
    disk,
    inventory,
    modify,
    outcomes,
    role,
    run,
    steps,
    vms,
    who,
)
from support.winrm import PASSWORD, WRONG, Guest, add_domain_users, join

UP, DOWN = "drawbridge.proxmox.up", "drawbridge.proxmox.down"
TEN = {f"app{number}": {"number": number} for number in range(10)}
TWINS = {f"twin{number}": {"number": number, "template": "windows-2025-copied"} for number in (10, 11)}
NOBODY = address(99)
# app0 goes the whole way: a new name, an OU, a local group, and a domain account that only this group lets in.
APP0 = {
    "number": 0,
    "domain_join_ou": OU,
    "domain_join_local_groups": {"S-1-5-32-544": ["CORP\\DnsAdmins"]},
    "domain_join_login_user": "CORP\\bob",
    "domain_join_login_password": PASSWORD,
}
BUILTIN = {
    "ansible_connection": "ansible.builtin.winrm",
    "ansible_winrm_transport": "ntlm",
    "ansible_winrm_proxy": "{{ lookup('drawbridge.proxmox.proxy', scheme='socks5h') }}",
}


def computer(dn: str) -> str:
    name = dn.removeprefix("CN=").partition(",")[0]
    return f"dn: {dn}\nchangetype: add\nobjectClass: computer\nsAMAccountName: {name}$\nuserAccountControl: 4096\n"


@pytest.fixture(scope="module")
def lab(windows_lab: Lab) -> Lab:
    for template in ("windows-2025-ready", "windows-2025-copied"):
        windows_lab.cluster.add_template(template)
    add_domain_users(windows_lab, {"bob": "", "carol": ""}, {"DnsAdmins": ["bob"]})
    return windows_lab


@pytest.fixture(scope="module")
def wrong_join_password(lab: Lab) -> tuple[Run, int, bool]:
    # They keep their names, or whichever tries first would be left with a rename pending.
    ten = {host: {**variables, "domain_join_name": "vm{{ number }}"} for host, variables in TEN.items()}
    done = run(lab, UP, inventory(lab, ten | TWINS), "--forks=12", PROXMOX_DOMAIN_PASSWORD=WRONG)
    return done, bad_password_count(lab, "joiner"), is_locked(lab, "joiner")


@pytest.fixture(scope="module")
def refused(lab: Lab, wrong_join_password: object) -> Run:
    modify(lab, computer(f"CN=TAKEN,CN=Computers,{BASE}") + "nTSecurityDescriptor: O:DUG:DU\n")
    plain = {f"domain_join_{key}": lab.env[f"LAB_DOMAIN_PLAIN_{key.upper()}"] for key in ("user", "password")}
    cases: dict[str, dict[str, Any]] = {
        "a-name-of-16-chr": {"number": 99},
        "nodns": {"number": 1, "domain_join_domain": "other.example.com"},
        "nocontroller": {"number": 1, "domain_join_server": NOBODY},
        "badou": {"number": 3, "domain_join_ou": f"OU=Nowhere,{BASE}"},
        "denied": {"number": 4, **plain},
        "taken": {"number": 5},
    }
    return run(lab, role("domain_join"), inventory(lab, cases, domain_join_wait=0))


@pytest.fixture(scope="module")
def planned(lab: Lab, refused: Run) -> tuple[Run, list[str]]:
    done = run(lab, UP, inventory(lab, {"app0": APP0, "new": {"number": 12}}), "--check", "--diff")
    return done, list(accounts(lab))


@pytest.fixture(scope="module")
def joined(lab: Lab, planned: object) -> Run:
    """vm1 had joined in a run that ended before the restart. The account of app0 was made ahead of it."""
    modify(lab, computer(f"CN=APP0,{OU}"))
    login = f"'{lab.env['LAB_JOIN_USER']}', (ConvertTo-SecureString '{lab.env['LAB_JOIN_PASSWORD']}' -AsPlainText)"
    half = {
        "ansible.builtin.raw": f"Add-Computer {lab.env['LAB_DOMAIN']} -Credential ([pscredential]::new({login}))",
        "when": "number == 1",
    }
    hosts = inventory(lab, {"app0.corp.example.com": APP0, "vm1": {"number": 1, **BUILTIN}})
    return run(lab, [{**role("domain_join", WHOAMI)[0], "pre_tasks": [half | {"no_log": True}]}], hosts)


def test_a_wrong_join_password_on_ten_hosts_locks_nothing(wrong_join_password: tuple[Run, int, bool]) -> None:
    done, bad_passwords, locked = wrong_join_password
    for host in TEN:
        assert_failure(done, host, "domain_credentials_rejected", "CORP\\joiner", "PROXMOX_DOMAIN_PASSWORD")
    assert 1 <= bad_passwords <= 2
    assert not locked


def test_duplicate_sids_are_named_before_the_join(wrong_join_password: tuple[Run, int, bool]) -> None:
    assert_failure(wrong_join_password[0], "twin10", "domain_duplicate_sid", "with twin11", "sysprep")
    assert_failure(wrong_join_password[0], "twin11", "domain_duplicate_sid", "with twin10", "sysprep")


@pytest.mark.parametrize(
    ("case", "code", "cause", "fix"),
    [
        ("a-name-of-16-chr", "computer_name_invalid", "16 characters", "domain_join_name"),
        ("nodns", "domain_not_found", "_ldap._tcp.dc._msdcs.other.example.com. It asked 127.20.0.10", "dns_servers"),
        ("nocontroller", "domain_controller_unreachable", NOBODY, "389"),
        ("badou", "domain_ou_not_found", "OU=Nowhere", "domain_join_ou"),
        ("denied", "domain_join_denied", "CORP\\alice", "create computer objects"),
        ("taken", "domain_account_exists", "Re-using the account", "old computer account taken"),
    ],
)
def test_a_refused_join_says_why(refused: Run, case: str, code: str, cause: str, fix: str) -> None:
    assert_failure(refused, case, code, cause, fix)
    assert not refused.stats[case]["changed"]


def test_check_mode_plans_the_join_also_of_a_vm_that_does_not_exist(planned: tuple[Run, list[str]]) -> None:
    done, names = planned
    assert steps(done, "app0") == [f"join corp.example.com as app0 in {OU}", "add CORP\\DnsAdmins to S-1-5-32-544"]
    assert steps(done, "new") == ["join corp.example.com as new"]
    diff = next(result["diff"] for result in outcomes(done, "app0") if "summary" in result)
    assert (diff["before"], diff["after"]["name"]) == ({"name": "vm0", "domain": None}, "app0")
    assert "app0" not in names


def test_a_host_is_renamed_and_joins_over_a_prestaged_account_with_one_restart(lab: Lab, joined: Run) -> None:
    assert len(steps(joined, "app0.corp.example.com")) == 2
    assert accounts(lab)["app0"]["dNSHostName"].lower() == "app0.corp.example.com"
    assert joined.output.count("[app0.corp.example.com] Restarting") == 1


def test_later_tasks_run_as_the_domain_account_that_a_local_group_lets_in(joined: Run) -> None:
    assert who(joined, "app0.corp.example.com") == "CORP\\bob"


def test_an_interrupted_join_is_finished_even_over_ansibles_own_connection(joined: Run) -> None:
    assert steps(joined, "vm1") == ["restart to finish the join"]
    assert who(joined, "vm1") == "VM1\\Administrator"


def test_a_rerun_changes_nothing_even_when_policy_shuts_out_local_accounts(lab: Lab, joined: Run) -> None:
    policy, logins = disk(lab, 0) / "logon.json", len(lab.logins())
    policy.write_text('{"deny_local": true}')
    cases = {
        "app0": APP0,
        "elsewhere": {"number": 1, "domain_join_domain": "other.example.com"},
        "vm1": {"number": 1, "domain_join_local_groups": {"Users": ["CORP\\nobody"]}},
    }
    done = run(lab, role("domain_join"), inventory(lab, cases))
    policy.unlink()
    assert steps(done, "app0") == []
    assert not done.stats["app0"]["changed"]
    assert len(lab.logins()) - logins == 1
    assert_failure(done, "elsewhere", "domain_already_joined", "corp.example.com", "domain_join_state: absent")
    assert_failure(done, "vm1", "domain_principal_not_found", "CORP\\nobody", "domain_join_local_groups")


@pytest.fixture(scope="module")
def mended(lab: Lab, joined: Run) -> tuple[Run, Run]:
    """The account of app0 has another password, as after a rollback to an old snapshot. That of vm1 is gone."""
    # A controller still takes an account's last passwords.
    resets = (password_line(f"An0ther-secret-{count}") for count in range(3))
    modify(lab, "\n".join(f"dn: CN=APP0,{OU}\nchangetype: modify\nreplace: unicodePwd\n{reset}" for reset in resets))
    ldap_tool(lab, "ldbdel", accounts(lab)["vm1"]["dn"])
    hosts = inventory(lab, {"app0": APP0, "vm1": {"number": 1}}, domain_join_trust_timeout=0)
    return run(lab, role("domain_join"), hosts, "--check"), run(lab, role("domain_join"), hosts)


def test_a_broken_trust_is_repaired_without_a_restart(mended: tuple[Run, Run]) -> None:
    planned, done = mended
    assert steps(planned, "app0") == steps(done, "app0") == ["repair the trust with corp.example.com"]
    assert "[app0] Restarting" not in done.output


def test_a_member_whose_account_was_deleted_joins_again_as_planned(lab: Lab, mended: tuple[Run, Run]) -> None:
    planned, done = mended
    assert steps(planned, "vm1") == steps(done, "vm1") == ["leave corp.example.com", "join corp.example.com as vm1"]
    assert "vm1" in accounts(lab)


@pytest.fixture(scope="module")
def wrong_login_password(lab: Lab, mended: object) -> Run:
    join(lab, *(Guest(f"vm{number}", address(number), disk(lab, number)) for number in range(2, 10)))
    return run(lab, UP, inventory(lab, TEN, ansible_user="CORP\\carol", ansible_password=WRONG), "--forks=10")


def test_a_wrong_login_password_on_ten_members_locks_nothing(lab: Lab, wrong_login_password: Run) -> None:
    for host in TEN:
        assert_failure(wrong_login_password, host, "winrm_credentials_rejected", "carol", "ansible_password")
    assert 1 <= bad_password_count(lab, "carol") <= 2
    assert not is_locked(lab, "carol")


@pytest.fixture(scope="module")
def left(lab: Lab, wrong_login_password: Run) -> Run:
    cases = {"vm1": {"number": 1, "domain_join_local_password": LOCAL_PASSWORD}, "app0": {"number": 0}}
    admin = {f"ansible_{key}": lab.env[f"LAB_DOMAIN_ADMIN_{key.upper()}"] for key in ("user", "password")}
    return run(lab, role("domain_join", WHOAMI), inventory(lab, cases, domain_join_state="absent", **admin))


def test_leaving_while_connected_as_a_domain_user_uses_a_local_account(left: Run) -> None:
    assert steps(left, "vm1") == ["leave corp.example.com"]
    assert who(left, "vm1") == "VM1\\Administrator"
    assert_failure(left, "app0", "domain_local_account_needed", "CORP\\operator", "domain_join_local_password")


def test_down_deletes_the_accounts_of_the_vms_that_it_removes_and_no_others(lab: Lab, left: Run) -> None:
    lab.cluster.call("POST", "nodes/{node}/qemu/{vmid}/status/stop".format(**vms(lab)["vm0"]))
    modify(lab, f"dn: CN=key,CN=APP0,{OU}\nchangetype: add\nobjectClass: serviceConnectionPoint\n")
    admin = {f"domain_join_{key}": lab.env[f"LAB_DOMAIN_ADMIN_{key.upper()}"] for key in ("user", "password")}
    cases: dict[str, dict[str, Any]] = {
        "app0": {"number": 0, **admin},
        "vm2": {"number": 2},
        # Its refused join left a rename pending, so it has no trust to show for the account of its old name.
        "vm5": {"number": 5},
        "vm6": {"number": 6, "provision_owner": "someone-else"},
        "vm7": {"number": 7, "domain_join_user": "CORP\\bob", "domain_join_password": WRONG},
        "vm8": {"number": 8, "domain_join_server": NOBODY},
        "vm9": {"number": 9, "domain_join_user": "bob@corp.example.com", "domain_join_password": PASSWORD},
        "taken": {"number": 13},
    }
    before = set(accounts(lab))
    listed = run(lab, DOWN, inventory(lab, {"app0": cases["app0"]}))
    assert "Would delete the computer account app0" in listed.output
    assert set(accounts(lab)) == before

    done = run(lab, DOWN, inventory(lab, cases), "-e", "confirm=true")
    assert before - set(accounts(lab)) == {"app0", "vm2"}, json.dumps(outcomes(done, "vm2"))
    assert_failure(done, "vm5", "domain_account_not_removed", "nothing shows", "delete it yourself")
    assert_failure(
        done, "vm7", "domain_credentials_rejected", "(data 52e). So the VM was kept", "domain_join_remove_account=false"
    )
    assert_failure(done, "vm8", "domain_account_not_removed", NOBODY, "domain_join_server")
    assert_failure(done, "vm9", "domain_account_not_removed", "did not let bob", "Delete it yourself")
    assert vms(lab).keys() & {"vm0", "vm2", "vm5", "vm6", "vm7", "vm8", "vm9"} == {"vm6", "vm7"}
