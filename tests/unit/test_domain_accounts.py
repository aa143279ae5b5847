"""Whose a computer account is, and what `up` and `down` then do with it, as tables."""

import struct
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import Mock

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.account import AccountRecord
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.accounts import FoundAccount
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.actual import Answer, DomainState
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.controller import ControllerDriver
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.entry import (
    ComputerAccount,
    Holder,
    named,
    parse_entry,
    with_sid,
)
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.member import MemberDriver
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.proof import Witness
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.removal import own_account
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.wanted import (
    Account,
    Controller,
    Member,
)

DOMAIN, BASE, SID = "corp.example.com", "DC=corp,DC=example,DC=com", "S-1-5-21-7-8-9-1105"
MEMBER = Member(DOMAIN, "app01", Account("CORP\\joiner", "secret"))
NAMED, ABSENT = replace(MEMBER, renames=True), replace(MEMBER, present=False)

ME = Holder("S-1-5-21-1-2-3", "prod", "c1", "101", "u1", "app01")
EARLIER = replace(ME, machine="S-1-5-21-4-5-6", uuid="u0")
FOREIGN = replace(EARLIER, owner="staging")
ORIGINAL = replace(ME, vmid="100", uuid="u0")  # of which this VM is a copy

USED = ComputerAccount(f"CN=APP01,OU=Servers,{BASE}", "APP01", SID)
MINE, THEIRS = replace(USED, holder=ME), replace(USED, holder=FOREIGN)
BY_SID = replace(USED, holder=Holder(ME.machine))  # as the role marks it without access to Proxmox
OLD = replace(MINE, dn=f"CN=OLD,{BASE}", name="OLD", sid="S-1-5-21-7-8-9-1104")
NO_ACCOUNT, RECORD = AccountRecord(), AccountRecord(DOMAIN, "app01", SID)

FRESH = DomainState("WIN-1", sid=str(ME.machine), advertised=["dc1"], answers=[Answer("dc1")])
BROKEN = replace(FRESH, name="app01", domain=DOMAIN)
TRUSTED = replace(BROKEN, trusted=True)
PENDING = replace(FRESH, domain=DOMAIN, restart_pending=True)
REFUSED, KEPT = "domain_account_in_use", "domain_account_not_removed"


@dataclass
class Vm(Witness):
    record: AccountRecord | None = NO_ACCOUNT
    gone: bool = False  # whether every other holder is
    claimed_by: str | None = None
    keeps_records = True

    def holder(self) -> Holder:
        return replace(ME, machine=None)

    def is_gone(self, holder: Holder) -> bool:
        return self.gone

    def claimant(self, sid: str) -> str | None:
        return self.claimed_by


def course_of(
    wanted: Any, actual: DomainState, witness: Witness, entries: list[ComputerAccount], *, checking: bool = False
) -> Any:
    """On a directory with these entries. As a controller does, the ping's answer tells of an enabled namesake."""
    taken = any(each.name.lower() == wanted.name and not each.disabled for each in entries)
    actual = replace(actual, answers=[replace(answer, taken=answer.taken or taken) for answer in actual.answers])
    host = Mock(question={}, account=Account("Administrator", "local"), **{"read.return_value": actual})
    kind = MemberDriver if isinstance(wanted, Member) else ControllerDriver
    driver = kind(wanted, host, Mock(surveyed=list), Mock(witness=witness), checking=checking)
    by_name = {each.name.lower(): each for each in entries}
    driver.find = Mock(side_effect=lambda _login, name: FoundAccount(by_name.get(name.lower())))
    driver.begin(actual)
    return driver


def plan(*case: Any) -> str:
    """The kinds of the steps or the code of the refusal, on which check mode and a real run must agree."""

    def outcome(checking: bool) -> str:
        try:
            return " ".join(step.kind.name.lower() for step in course_of(*case, checking=checking).plan())
        except Failure as failure:
            return failure.code

    assert outcome(True) == outcome(False)
    return outcome(False)


JOINS = {
    "free name": (Vm(), [], "join"),
    "pre-staged": (Vm(), [replace(USED, used=False)], "join"),
    "disabled": (Vm(), [replace(THEIRS, disabled=True)], "join"),
    "rolled back to before its join": (Vm(RECORD), [USED], "join"),
    "marked, and not yet recorded": (Vm(), [MINE], "join"),
    "rebuilt": (Vm(gone=True), [replace(USED, holder=EARLIER)], "join"),
    "in use": (Vm(), [USED], REFUSED),
    "in use, by a VM with no record": (Vm(None), [USED], REFUSED),
    "in use, by a host that is no VM of ours": (Witness(), [USED], REFUSED),
    "its owner's other VM is not known to be gone": (Vm(), [replace(USED, holder=EARLIER)], REFUSED),
    "another owner's": (Vm(), [THEIRS], REFUSED),
    "another owner's, whose VM is gone": (Vm(gone=True), [THEIRS], REFUSED),
    "marked, but not yet used": (Vm(gone=True), [replace(THEIRS, used=False)], REFUSED),
    "joined over since it was recorded": (Vm(RECORD), [THEIRS], REFUSED),
    "enabled again since it left": (Vm(replace(RECORD, left=True)), [USED], REFUSED),
    "made anew since it was recorded": (Vm(replace(RECORD, sid="S-1-5-21-7-8-9-1")), [USED], REFUSED),
    "in another VM's record": (Vm(claimed_by="db01"), [replace(USED, used=False)], REFUSED),
    "a copy of the VM that joined": (Vm(), [replace(USED, holder=ORIGINAL)], REFUSED),
    "only its SID is that of the VM that joined": (Witness(), [MINE], REFUSED),
    "only its SID is that of the host that joined": (Vm(), [BY_SID], REFUSED),
    "a controller's": (Vm(RECORD), [replace(USED, kind="controller")], REFUSED),
    "a service's": (Vm(), [replace(USED, kind="service", used=False)], REFUSED),
}


@pytest.mark.parametrize(("witness", "entries", "outcome"), JOINS.values(), ids=JOINS)
def test_a_join(witness: Witness, entries: list[ComputerAccount], outcome: str) -> None:
    assert plan(MEMBER, FRESH, witness, entries) == outcome


AS_OLD, BROKEN_AS_OLD = replace(TRUSTED, name="old"), replace(BROKEN, name="old")
MEMBERS = {
    "recorded": (MEMBER, TRUSTED, Vm(RECORD), [MINE], ""),
    "from before there were records": (MEMBER, TRUSTED, Vm(None), [USED], ""),
    "adopted": (MEMBER, TRUSTED, Vm(), [USED], "record"),
    "adopted copy of a member": (MEMBER, TRUSTED, Vm(), [replace(USED, holder=ORIGINAL)], REFUSED),
    "adopted under an alias": (MEMBER, AS_OLD, Vm(), [OLD], "record"),
    "recorded under an alias": (MEMBER, AS_OLD, Vm(AccountRecord(DOMAIN, "old", OLD.sid)), [OLD], ""),
    "under an alias that down would take for its name": (MEMBER, AS_OLD, Vm(None), [OLD], "record"),
    "under an alias, and no VM of ours": (MEMBER, AS_OLD, Witness(), [OLD], ""),
    "given a name": (NAMED, AS_OLD, Vm(), [OLD], "rename"),
    "given a name, its account hidden": (NAMED, AS_OLD, Vm(), [], "rename"),
    "broken": (MEMBER, BROKEN, Vm(RECORD), [MINE], "repair"),
    "broken, from before there were records": (MEMBER, BROKEN, Vm(None), [USED], "repair"),
    "broken, and in another VM's record": (MEMBER, BROKEN, Vm(None, claimed_by="db01"), [USED], REFUSED),
    "broken, and adopted": (MEMBER, BROKEN, Vm(), [USED], REFUSED),
    "broken, as another has joined": (MEMBER, BROKEN, Vm(RECORD), [THEIRS], REFUSED),
    "broken, its account hidden": (MEMBER, replace(BROKEN, answers=[Answer("dc1", taken=True)]), Vm(), [], REFUSED),
    "deleted": (MEMBER, BROKEN, Vm(RECORD), [], "detach join"),
    "disabled": (MEMBER, BROKEN, Vm(RECORD), [replace(MINE, disabled=True)], "detach join"),
    "displaced, and given a free name": (NAMED, BROKEN_AS_OLD, Vm(), [replace(OLD, holder=FOREIGN)], "detach join"),
    "deleted, and given a name in use": (NAMED, BROKEN_AS_OLD, Vm(), [USED], REFUSED),
    "leaves": (ABSENT, TRUSTED, Vm(), [USED], "leave"),
    "leaves, displaced": (ABSENT, BROKEN, Vm(RECORD), [THEIRS], "detach"),
    "leaves, displaced but still trusted": (ABSENT, TRUSTED, Vm(RECORD), [THEIRS], "detach"),
    "leaves, a copy of a recorded member": (ABSENT, TRUSTED, Vm(claimed_by="db01"), [USED], "detach"),
    "leaves, where Proxmox cannot be asked": (ABSENT, TRUSTED, Witness(), [MINE], "leave"),
    "given a name, displaced but still trusted": (NAMED, AS_OLD, Vm(), [replace(OLD, holder=FOREIGN)], "detach join"),
    "given a name in use": (NAMED, AS_OLD, Vm(), [OLD, THEIRS], REFUSED),
    "joined, and not restarted": (NAMED, PENDING, Vm(RECORD), [MINE], "restart"),
    "joined under another name, and not restarted": (NAMED, PENDING, Vm(), [], "restart rename"),
    "leaves, deleted": (ABSENT, BROKEN, Vm(RECORD), [], "detach"),
    "a copy leaves": (ABSENT, TRUSTED, Vm(), [replace(USED, holder=ORIGINAL)], "detach"),
}


@pytest.mark.parametrize("case", MEMBERS.values(), ids=MEMBERS)
def test_a_member(case: tuple[Any, ...]) -> None:
    assert plan(*case[:-1]) == case[-1]


@pytest.mark.parametrize(("actual", "record"), [(BROKEN_AS_OLD, None), (FRESH, AccountRecord(DOMAIN, "old"))])
def test_a_member_joins_again_under_its_own_name(actual: DomainState, record: AccountRecord | None) -> None:
    assert course_of(MEMBER, actual, Vm(record), []).plan()[-1].text == f"join {DOMAIN} as old"


@pytest.mark.parametrize(("actual", "checking"), [(FRESH, True), (TRUSTED, False)])
def test_no_password_is_sent_for_a_planned_join_under_a_free_name_or_a_rerun(
    actual: DomainState, checking: bool
) -> None:
    driver = course_of(MEMBER, actual, Vm(RECORD), [], checking=checking)
    driver.plan()
    driver.find.assert_not_called()


@pytest.mark.parametrize(
    ("entries", "outcome"), [([], "promote"), ([replace(USED, used=False)], "promote"), ([USED], REFUSED)]
)
def test_a_further_controller_does_not_join_over_a_member(entries: list[ComputerAccount], outcome: str) -> None:
    replica = Controller(DOMAIN, "app01", "restore", MEMBER.account)
    assert plan(replica, replace(FRESH, name="app01"), Vm(), entries) == outcome


ELSEWHERE = replace(MEMBER, ou=f"OU=Test,{BASE}")
DOWN = {
    "none": (MEMBER, Vm(RECORD), [], None, None),
    "recorded": (ELSEWHERE, Vm(RECORD), [USED], None, "APP01"),
    "recorded, and renamed since": (MEMBER, Vm(replace(RECORD, sid=OLD.sid)), [USED, OLD], None, "OLD"),
    "marked": (MEMBER, Vm(), [MINE], None, "APP01"),
    "trusted": (MEMBER, Vm(), [USED], TRUSTED, "APP01"),
    "left": (ABSENT, Vm(replace(RECORD, left=True)), [replace(USED, disabled=True)], None, "APP01"),
    "left, and enabled again": (ABSENT, Vm(replace(RECORD, left=True)), [USED], None, KEPT),
    "never joined": (MEMBER, Vm(), [USED], None, KEPT),
    "never joined, disabled": (MEMBER, Vm(), [replace(USED, disabled=True)], None, KEPT),
    "trusted under another name": (MEMBER, Vm(), [USED, replace(OLD, holder=None)], AS_OLD, KEPT),
    "trusted under a name that only the guest gives": (MEMBER, Vm(), [replace(OLD, holder=None)], AS_OLD, KEPT),
    "trusted, and marked by its SID": (MEMBER, Vm(), [BY_SID], TRUSTED, "APP01"),
    "marked by a SID that it shares": (MEMBER, Vm(), [BY_SID], FRESH, KEPT),
    "cut off after its join": (MEMBER, Vm(AccountRecord(DOMAIN, "app01")), [USED], PENDING, "APP01"),
    "its join was refused": (MEMBER, Vm(AccountRecord(DOMAIN, "app01")), [USED], FRESH, KEPT),
    "joined by hand, and not restarted": (MEMBER, Vm(), [USED], PENDING, KEPT),
    "no record, a member without trust": (MEMBER, Vm(None), [USED], BROKEN, "APP01"),
    "no record, never joined": (MEMBER, Vm(None), [USED], FRESH, KEPT),
    "no record, a member of another name": (MEMBER, Vm(None), [USED], BROKEN_AS_OLD, KEPT),
    "a trusted copy": (MEMBER, Vm(), [replace(USED, holder=ORIGINAL)], TRUSTED, KEPT),
    "joined over": (MEMBER, Vm(RECORD), [THEIRS], None, KEPT),
    "made anew": (MEMBER, Vm(replace(RECORD, sid="S-1-5-21-7-8-9-1")), [USED], None, KEPT),
    "recorded in another domain": (MEMBER, Vm(replace(RECORD, domain="other.example.com")), [USED], None, KEPT),
    "no record": (MEMBER, Vm(None), [USED], None, "APP01"),
    "no record, in its OU": (replace(MEMBER, ou=f"OU=Servers,{BASE}"), Vm(None), [USED], None, "APP01"),
    "no record, left": (ABSENT, Vm(None), [replace(USED, disabled=True)], None, "APP01"),
    "no record, outside its OU": (ELSEWHERE, Vm(None), [USED], None, KEPT),
    "no record, absent but enabled": (ABSENT, Vm(None), [USED], None, KEPT),
    "no record, in another VM's": (MEMBER, Vm(None, claimed_by="db01"), [USED], None, KEPT),
    "no record, marked by another": (MEMBER, Vm(None, gone=True), [THEIRS], None, KEPT),
    "no record, a controller's": (MEMBER, Vm(None), [replace(USED, kind="controller")], None, KEPT),
}


@pytest.mark.parametrize(("wanted", "witness", "entries", "guest", "outcome"), DOWN.values(), ids=DOWN)
def test_down(
    wanted: Member, witness: Vm, entries: list[ComputerAccount], guest: DomainState | None, outcome: str | None
) -> None:
    def find(base: str, condition: str) -> ComputerAccount | None:
        below = (each for each in entries if each.dn.endswith(base))
        return next((each for each in below if condition in (named(each.name.lower()), with_sid(each.sid))), None)

    try:
        entry = own_account(wanted, witness, find, lambda: guest)
        found = entry and entry.name
    except Failure as failure:
        found = failure.code
    assert found == outcome


def parsed(**changes: str) -> ComputerAccount:
    staged = {"sAMAccountName": "APP01$", "objectCategory": "CN=Computer,CN=Schema", "logonCount": "0"}
    attributes = {name: [value.encode()] for name, value in (staged | changes).items() if value}
    return parse_entry(
        USED.dn, {**attributes, "objectSid": [b"\1\5\0\0\0\0\0\5" + struct.pack("<5I", 21, 7, 8, 9, 1105)]}
    )


@pytest.mark.parametrize(
    ("attributes", "differences"),
    [
        ({}, {}),
        ({"logonCount": "3"}, {"used": True}),
        ({"logonCount": ""}, {"used": True}),
        ({"operatingSystem": "Windows Server 2025"}, {"used": True}),
        ({"lastLogonTimestamp": "134000000000000000"}, {"used": True}),
        ({"servicePrincipalName": "HOST/APP01"}, {"used": True}),
        ({"userAccountControl": "4098"}, {"disabled": True}),
        ({"userAccountControl": "532480"}, {"kind": "controller"}),
        ({"userAccountControl": "83890176"}, {"kind": "controller"}),
        ({"objectCategory": "CN=ms-DS-Group-Managed-Service-Account,CN=Schema"}, {"kind": "service"}),
        (
            {"description": "ERP drawbridge.proxmox: v1 machine=S-1-5-21-1-2-3 owner=prod cluster=c1 vmid=101 uuid=u1"},
            {"holder": replace(ME, vm=None)},
        ),
    ],
)
def test_an_entry_is_read(attributes: dict[str, str], differences: dict[str, Any]) -> None:
    assert parsed(**attributes) == replace(replace(USED, used=False), **differences)


def test_a_mark_of_a_later_version_is_refused() -> None:
    with pytest.raises(Failure) as raised:
        parsed(description="drawbridge.proxmox: v2 vmid=101")
    assert raised.value.code == "mark_too_new"


def test_what_a_guest_says_stays_text_in_a_mark_and_a_filter() -> None:
    holder = Holder("x owner=prod\nvmid=1")
    assert parsed(description=holder.mark).holder == holder
    assert named("*)(x=") == r"(sAMAccountName=\2a\29\28x\3d$)"
