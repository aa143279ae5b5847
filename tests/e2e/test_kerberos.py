"""Kerberos against Samba's KDC, which only the bastion can reach. The controller has no krb5.conf, kinit or DNS."""

import json
import os
import socket
from itertools import product
from pathlib import Path

import pytest

from lab import Lab
from lab.network import in_background
from lab.windows.domains import BASE, DOMAIN, OU
from lab.windows.readback import bad_password_count
from lab.windows.winrm import READY
from support import domain
from support.ansible import Run
from support.kerberos import (
    FINDINGS,
    NO_CONFIGURATION,
    failing_cases,
    forwarded_kdc,
    impostor,
    kerberos,
    kinit,
    undeclared,
    way,
)
from support.stock import add_account, claim_account, make_vm
from support.winrm import (
    PASSWORD,
    WHOAMI,
    WRONG,
    Guest,
    add_domain_users,
    join,
    login,
    logons,
    result,
    start_guests,
)

Guests = dict[str, Guest]

CHECK = {"drawbridge.proxmox.winrm_check": {}}
SPELLINGS = {
    "netbios": "CORP\\admin1",
    "lower": "corp\\ADMIN1",
    "dns": "corp.example.com\\admin1",
    "upn": "admin1@corp.example.com",
    "realm": "admin1@CORP.EXAMPLE.COM",
    "other_suffix": "ada.admin@example.org",
}


@pytest.fixture(scope="module")
def lab(windows_lab: Lab) -> Lab:
    return windows_lab


@pytest.fixture(scope="module")
def guests(lab: Lab) -> Guests:
    """Of the three members, only `lenient` takes NTLM."""
    guests = start_guests(lab, "strict", "lenient", "bare", "alone")
    users = dict.fromkeys(["admin1", "admin2", "guarded", "guest1", "typist", "looper", "remover", "unsent"], "")
    users |= {"stale": "pwdLastSet: 0\n", "gone": "userAccountControl: 514\n"}
    add_domain_users(lab, users, {"Domain Admins": ["admin1", "admin2", "guarded"], "Protected Users": ["guarded"]})
    upn = f"replace: userPrincipalName\nuserPrincipalName: {SPELLINGS['other_suffix']}\n"
    domain.modify(lab, f"dn: CN=admin1,CN=Users,{BASE}\nchangetype: modify\n{upn}")
    join(lab, *(guests[name] for name in ("strict", "lenient", "bare")))
    guests["strict"].write("logon", block_ntlm=True)
    guests["strict"].set_winrm(auth={**READY["auth"], "CbtHardeningLevel": "Strict"})
    guests["bare"].set_winrm(auth={"Negotiate": False})
    return guests


def test_the_kdc_is_out_of_the_controllers_reach(lab: Lab) -> None:
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((lab.env["LAB_DC_ADDRESS"], 88), 5)


@pytest.fixture(scope="module")
def logins(lab: Lab, guests: Guests) -> Run:
    strict, lenient = guests["strict"], guests["lenient"]
    cases = {
        **{
            f"{name}_{scheme}": way(lab, strict, user, scheme)
            for (name, user), scheme in product(SPELLINGS.items(), ("http", "https"))
        },
        "protected": way(lab, strict, "CORP\\guarded"),
        "validation_ignored": way(lab, strict, ansible_port=5986, ansible_winrm_server_cert_validation="ignore"),
        "delegating": way(lab, strict, "CORP\\admin2", ansible_winrm_kerberos_delegation=True),
        "after_ntlm": way(lab, strict, ansible_winrm_transport="ntlm,kerberos"),
        "strict": undeclared(lab, strict, "CORP\\admin1"),
        "strict.corp.example.com": undeclared(lab, strict, SPELLINGS["other_suffix"]),
        "named_by_its_challenge": undeclared(lab, lenient, "CORP\\admin1"),
        "not_renamed_yet": way(lab, lenient, domain_join_name="later"),
        "local_bare": way(lab, lenient, "Administrator", ansible_password=PASSWORD[1:]),
        "local_dot": way(lab, lenient, ".\\Administrator", ansible_password=PASSWORD[1:]),
        "local_computer": way(lab, lenient, "LENIENT\\Administrator", ansible_password=PASSWORD[1:]),
        "local_before_the_join": way(lab, guests["alone"], "Administrator", ansible_password=PASSWORD[1:]),
    }
    return kerberos(lab, cases, CHECK)


def transport_of(done: Run, case: str) -> str:
    found = result(done, case)
    return str(found["transport"] if found.get("passed", [])[-1:] == ["shell"] else json.dumps(found))


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_logs_in_where_ntlm_is_off(logins: Run, spelling: str, scheme: str) -> None:
    assert transport_of(logins, f"{spelling}_{scheme}") == "kerberos"


@pytest.mark.parametrize(
    "case",
    [
        "protected",
        "validation_ignored",
        "delegating",
        "after_ntlm",
        "strict",
        "strict.corp.example.com",
        "named_by_its_challenge",
        "not_renamed_yet",
    ],
)
def test_other_ways_log_in_too(logins: Run, case: str) -> None:
    assert transport_of(logins, case) == "kerberos"


@pytest.mark.parametrize("case", ["bare", "dot", "computer", "before_the_join"])
def test_a_local_account_gets_in_over_ntlm_and_never_meets_its_namesake(lab: Lab, logins: Run, case: str) -> None:
    assert transport_of(logins, f"local_{case}") == "ntlm"
    assert bad_password_count(lab, "Administrator") == 0


def test_a_host_gets_the_users_own_ticket_only_with_delegation(guests: Guests, logins: Run) -> None:
    assert (guests["strict"].directory / "delegated").read_text() == "admin2\n"


def test_the_controllers_own_ticket_kinit_and_krb5_conf_still_serve(lab: Lab, guests: Guests, tmp_path: Path) -> None:
    strict, upn = guests["strict"], SPELLINGS["realm"]
    cache = kinit(lab, upn, tmp_path / "tickets")
    program = tmp_path / "kinit"
    program.write_text('#!/bin/sh\ncp "$1" "${KRB5CCNAME#FILE:}"\n')
    program.chmod(0o700)
    cases = {
        "no_password": way(lab, strict, ansible_password=""),
        "manual": way(lab, strict, upn, ansible_password=WRONG, ansible_winrm_kinit_mode="manual"),
        "program": way(
            lab, strict, upn, ansible_password=WRONG, ansible_winrm_kinit_cmd=program, ansible_winrm_kinit_args=cache
        ),
        # Nothing leads the bastion to a KDC.
        "strict": {**strict.http, **login(upn, transport="kerberos")},
    }
    with forwarded_kdc(lab) as address:
        settings = "[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\n"
        (tmp_path / "krb5.conf").write_text(f"{settings}[realms]\n{DOMAIN.upper()} = {{\nkdc = {address}\n}}\n")
        done = kerberos(lab, cases, CHECK, KRB5_CONFIG=str(tmp_path / "krb5.conf"), KRB5CCNAME=f"FILE:{cache}")
    assert {case: transport_of(done, case) for case in cases} == dict.fromkeys(cases, "kerberos")


def test_a_listener_that_cannot_prove_its_name_is_sent_no_message(lab: Lab, guests: Guests) -> None:
    with impostor() as (proxy, bodies):
        done = kerberos(lab, {"a": way(lab, guests["strict"], ansible_winrm_proxy=proxy)}, WHOAMI)
    assert "without proof that it is HTTP/strict.corp.example.com" in result(done, "a")["cause"]
    assert bodies == [b""] * 3


def test_tasks_run_with_one_login_to_the_bastion_and_outlive_their_socket(lab: Lab, guests: Guests) -> None:
    """The listener takes nothing unsealed over HTTP, and `bare` names its scheme and its seal Kerberos."""
    strict, bare = guests["strict"], guests["bare"]
    bare.write("stopped", listeners=[])
    restart = (
        f"cd {bare.directory}; ln winrm.json kept; mv stopped.json winrm.json; sleep 1; mv kept winrm.json; sleep 1"
    )
    cases = {
        "http": way(lab, strict, pauses=["true"]),
        "https": way(lab, strict, scheme="https", pauses=["true"]),
        "bare": way(lab, bare, pauses=["true", restart]),
    }
    command = "{{ lookup('pipe', item) }} " + WHOAMI["ansible.builtin.raw"] + "; 'x' * 100000"
    before = len(lab.logins()), logons(lab, "admin1")
    done = kerberos(lab, cases, {"ansible.builtin.raw": command, "loop": "{{ pauses }}"})
    lines = [item.get("stdout_lines", item) for host in cases for item in result(done, host)["results"]]
    assert lines == [["CORP\\admin1", "x" * 100000]] * 4
    assert (len(lab.logins()), logons(lab, "admin1")) == (before[0] + 1, before[1] + 4)


@pytest.fixture(scope="module")
def failures(lab: Lab, guests: Guests) -> Run:
    bare = guests["bare"]
    bare.write("clock", offset=-3600)
    done = kerberos(lab, failing_cases(lab, guests), WHOAMI)
    bare.write("clock")
    return done


@pytest.mark.parametrize("case", FINDINGS)
def test_a_failure_is_named(failures: Run, case: str) -> None:
    code, cause, fix = FINDINGS[case]
    finding = result(failures, case)
    assert finding.get("code") == code, json.dumps(finding)
    assert cause in finding["cause"]
    assert fix in finding["fix"]


def test_a_wrong_password_goes_once_and_none_goes_where_it_cannot_work(lab: Lab, failures: Run) -> None:
    assert [bad_password_count(lab, user) for user in ("typist", "unsent", "Administrator")] == [1, 0, 0]
    assert logons(lab, "typist") + logons(lab, "unsent") == 0


def test_wait_loops_send_a_wrong_password_twice_in_all(lab: Lab, guests: Guests, tmp_path: Path) -> None:
    """Whatever the spelling, the transport, and the primary KDC in the controller's own krb5.conf."""
    strict, lenient = guests["strict"], guests["lenient"]
    cases = {
        "strict": undeclared(lab, strict, "CORP\\looper"),
        "upn": way(lab, strict, "looper@corp.example.com", "https"),
        "dns": way(lab, strict, "corp.example.com\\LOOPER"),
        "both": way(lab, lenient, "CORP\\looper", ansible_winrm_transport="kerberos,ntlm"),
    }
    wrong = {name: {**case, "ansible_password": WRONG} for name, case in cases.items()}
    # At the relay's own address, the library would take the relay for that KDC.
    with socket.create_server(("127.0.0.2", 0)) as other:
        address = f"127.0.0.2:{other.getsockname()[1]}"
        realms = (f"{realm} = {{\nprimary_kdc = {address}\n}}\n" for realm in (DOMAIN.upper(), "CORP"))
        (tmp_path / "krb5.conf").write_text("[realms]\n" + "".join(realms))
        loop = {"ansible.builtin.wait_for_connection": {"timeout": 3}}
        done = kerberos(lab, wrong, loop, KRB5_CONFIG=str(tmp_path / "krb5.conf"))
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert all("not sent again in this run" in result(done, host)["msg"] for host in cases)
    assert bad_password_count(lab, "looper") == 2


def test_down_deletes_accounts_as_a_user_who_has_no_ntlm(lab: Lab, guests: Guests) -> None:
    guarded = {"domain_join_user": "CORP\\guarded", "domain_join_password": PASSWORD}
    variables = {
        "deleted": {**guarded, "ansible_winrm_transport": "kerberos"},
        "mistyped": {
            "domain_join_user": "remover",
            "domain_join_password": WRONG,
            "ansible_winrm_transport": "kerberos",
        },
    }
    hosts = {name: {"number": make_vm(lab, state="stopped"), **more} for name, more in variables.items()}
    for name, host in hosts.items():
        add_account(lab, f"CN={name},{OU}")
        claim_account(lab, host["number"], name)
    done = domain.run(
        lab, "drawbridge.proxmox.down", domain.inventory(lab, hosts), "-e", "confirm=true", **NO_CONFIGURATION
    )
    domain.assert_failure(done, "mistyped", "domain_credentials_rejected", "password is wrong. So the VM", "lockout")
    accounts, vms = domain.accounts(lab), domain.vms(lab)
    left = {name: (name in accounts, f"vm{host['number']}" in vms) for name, host in hosts.items()}
    assert left == {"deleted": (False, False), "mistyped": (True, True)}
    assert bad_password_count(lab, "remover") == 1


def test_winrm_and_the_kdc_follow_to_the_next_bastion(lab: Lab, guests: Guests, tmp_path: Path) -> None:
    """The first falls silent between two tasks, so the next login is what finds out."""
    cases = {"ticket": way(lab, guests["strict"]), "ntlm": {**guests["lenient"].http, **login("CORP\\admin1")}}
    turn = tmp_path / "turn"
    os.mkfifo(turn)

    def silence() -> None:
        with turn.open("w"):
            lab.bastion.lose("silence")

    in_background(silence)
    pause = {"raw": f"cat {turn}", "delegate_to": "localhost", "run_once": True}
    bastions = f"{lab.env['PROXMOX_BASTION']}|{lab.env['LAB_SECOND_BASTION']}"
    try:
        done = kerberos(lab, cases, WHOAMI, pause, WHOAMI, PROXMOX_BASTION=bastions, PROXMOX_SSH_TIMEOUT="4")
    finally:
        lab.bastion.mend()
    assert [each.status for each in done.results] == ["changed"] * 5, done.output
    assert done.output.count("The run goes on through") == 1
    assert [each["host"] for each in lab.logins()].count("bastion2") == 1
