"""The module behind the role access, and that its token has every privilege that fleets need and no other."""

import json
import re
from pathlib import Path

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.account import NodeAccount, plan_account
from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.module import ACCESS
from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.plan import AccessState, plan_access
from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.steps import AclEntry
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.privileges import PRIVILEGES, USES, role_for
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from support.modules import both_versions, call, token_in, vm, writes

ROOT = Path(__file__).parents[2]
OPTIONS = {option.name: option.default for option in ACCESS.options if option.default is not None}
DEFAULT_USES, WITH_WINDOWS = ["vms", "images", "snapshots"], ["vms", "windows", "images", "snapshots"]
TOKEN = "fleet@pve!fleet"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "token.env"


@pytest.fixture
def access(pve, file):
    pve.cluster.set_timing(unauthorized=0)
    root = {"api_user": "root@pam", "api_password": pve.root_password}
    given = OPTIONS | root | {"user": "fleet@pve", "account": "drawbridge", "token_file": str(file)}
    return lambda **options: call(ACCESS, pve.env, **given | options)


def works(pve, file):
    return call(PREFLIGHT, pve.env | token_in(file), vms=[{"name": "a", "clone": "debian-13"}])["problems"] == []


@both_versions
def test_it_plans_makes_keeps_and_narrows(pve, access, file):
    pve.cluster.call("PUT", "/storage/local", content="iso,backup")
    plan = access(check=True)
    assert (writes(pve), file.exists()) == ([], False)

    made = access()
    assert made["steps"] == plan["steps"]
    assert (file.stat().st_mode & 0o777, token_in(file)["PROXMOX_TOKEN_ID"], works(pve, file)) == (0o600, TOKEN, True)
    assert token_in(file)["PROXMOX_TOKEN_SECRET"] not in json.dumps(made)
    content = pve.cluster.call("GET", "/storage/local")["content"]
    assert sorted(content.split(",")) == ["backup", "import", "iso", "snippets"]

    mark, stored = len(pve.requests()), file.read_text()
    again = access()
    assert (again["changed"], again["warnings"], writes(pve, mark), file.read_text()) == (False, [], [], stored)

    assert access(uses=[], paths=["/vms"])["changed"]
    held = pve.cluster.call("GET", "/access/permissions", userid=TOKEN)
    assert (list(held), "Sys.AccessNetwork" in held["/vms"]) == (["/vms"], False)


def test_root_in_the_guests_is_given_and_taken_only_on_request(pve, access, tmp_path):
    def is_root():
        return "VM.GuestAgent.Unrestricted" in pve.cluster.call("GET", "/access/permissions", userid=TOKEN)["/"]

    assert (access()["changed"], is_root()) == (True, False)
    assert (access(uses=WITH_WINDOWS)["warnings"], is_root()) == ([], True)
    mark, kept = len(pve.requests()), access()
    assert ("keeps that right" in kept["warnings"][0], "VM.GuestAgent.Unrestricted" in kept["privileges"]) == (
        True,
        True,
    )
    further = access(token="ci", token_file=str(tmp_path / "ci.env"))
    assert ("set access_uses" in further["fix"], writes(pve, mark)) == (True, [])
    assert (access(replace_token=True, extra_privileges=["Sys.Console"])["changed"], is_root()) == (True, True)
    assert (access(uses=DEFAULT_USES)["changed"], is_root(), access()["changed"]) == (True, False, False)


def test_a_further_token_takes_nothing_from_one_that_lives_on_its_user():
    roles = {"Administrator": frozenset(PRIVILEGES), "Drawbridge": role_for(WITH_WINDOWS, 9)}
    actual = AccessState(9, roles, {"old": ""}, {AclEntry("/", "ansible@pve", "Drawbridge"): True}, None)
    with pytest.raises(Failure, match="also granted to ansible@pve!old"):
        list(plan_access(OPTIONS | {"uses": None, "token_file": "token.env"}, actual))


def test_a_secret_that_never_arrived_is_replaced_by_the_next_run(pve, access, file):
    pve.cluster.inject("POST", "/token/", drop="after")
    cut = access()
    assert (cut["code"], cut["changed"], token_in(file)) == ("api_answer_lost", True, {})
    assert access()["steps"][0] == f"remove the token {TOKEN}"
    assert works(pve, file)


def test_a_secret_is_replaced_only_on_request(pve, access, file, tmp_path):
    access()
    moved = file.rename(tmp_path / "moved")
    again = access()
    assert (again["changed"], "access_replace_token" in again["warnings"][0], works(pve, moved)) == (False, True, True)

    access(replace_token=True)
    assert (works(pve, file), works(pve, moved)) == (True, False)
    mark = len(pve.requests())
    assert access(replace_token=True, token_file=str(moved))["code"] == "token_file_unusable"
    assert access(token="other")["code"] == "token_file_unusable"
    assert (writes(pve, mark), works(pve, file)) == ([], True)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"token_file": "missing/token.env"}, "token_file_unusable"),
        ({"role": "PVEFleet"}, "invalid_option"),
        ({"user": "fleet"}, "invalid_option"),
        ({"extra_privileges": ["VM.Monitor"]}, "invalid_option"),
        ({"storage": "local-lvm"}, "storage_not_found"),
        ({"seed_storages": ["local-lvm"]}, "storage_content_disabled"),
        ({"account_keys": ["-----BEGIN OPENSSH PRIVATE KEY-----"]}, "invalid_option"),
        ({"account_keys": ["ssh-ed25519 AAAAC3"], "storage": "shared"}, "invalid_option"),
        ({"api_user": None, "api_password": None}, "permission_denied"),
    ],
)
def test_refusals_come_before_any_change(pve, access, file, options, code):
    assert (access(**options)["code"], writes(pve), file.exists()) == (code, [], False)


def test_the_token_gets_nothing_that_its_user_has_besides(pve, access):
    pve.cluster.add_user("fleet@pve", "password", ["Sys.Console"])
    granted = access()["privileges"]
    assert sorted(pve.cluster.call("GET", "/access/permissions", userid=TOKEN)["/"]) == granted
    mark = len(pve.requests())
    assert ("would take the role" in access(seed_storages=["shared"])["cause"], writes(pve, mark)) == (True, [])


@pytest.mark.parametrize(("options", "seeds"), [({}, ["local", "shared"]), ({"seed_storages": ["shared"]}, ["shared"])])
def test_all_is_every_use_and_seed_isos_but_no_right_to_change_roles(pve, access, options, seeds):
    assert set(access(uses=["all"], **options)["privileges"]) == role_for(USES, 9)
    assert "Sys.Modify" not in role_for(USES, 9)
    entries = pve.cluster.call("GET", "/access/acl")
    assert {each["path"] for each in entries if each["roleid"] == "DrawbridgeSeeds"} == {f"/storage/{s}" for s in seeds}
    assert not access(uses=["all"], **options)["changed"]


def test_volumes_may_be_deleted_on_the_seed_storages_only(pve, access):
    access(seed_storages=["shared"])
    held = pve.cluster.call("GET", "/access/permissions", userid=TOKEN)
    assert [path for path in held if "Datastore.Allocate" in held[path]] == ["/storage/shared"]


def test_a_second_token_takes_nothing_from_the_first(pve, access, file, tmp_path):
    access()
    second, mark = {"token": "ci", "token_file": str(tmp_path / "ci.env")}, len(pve.requests())
    assert (TOKEN in access(**second, uses=[])["cause"], writes(pve, mark)) == (True, [])
    assert access(**second, paths=["/vms"])["changed"]
    assert (works(pve, file), access(**second, paths=["/vms"])["changed"]) == (True, False)


def test_a_user_keeps_what_a_group_gives():
    roles, entries = {"Administrator": frozenset(PRIVILEGES)}, {AclEntry("/", "admins", "Administrator"): True}
    params = OPTIONS | {"user": "alice@pve", "uses": [], "token_file": "token.env"}
    assert list(plan_access(params, AccessState(9, roles, {}, entries, None)))
    with pytest.raises(Failure, match="would take the role Administrator from alice@pve"):
        list(plan_access(params, AccessState(9, roles, {}, entries, None, frozenset({"admins"}))))


def test_a_group_that_writes_snippets_keeps_its_directory():
    def plan(directory):
        facts = f"caller=0\npasswd=\ngroup=\ndirectory={directory}\nforeign=\nkeys=\n"
        return list(plan_account(NodeAccount("drawbridge", (), None), "/snippets", "pve1", facts))

    assert plan("terraform 755") == plan("root 775") == plan("")
    with pytest.raises(Failure, match="The group terraform writes to /snippets"):
        plan("terraform 775")


CLONE = {"clone": "debian-13", "node": "pve1"}
SEED = {"cloud_init": {"delivery": "iso", "user_data": {"packages": ["vim"]}}}
WAITS = CLONE | {"state": "started", "wait_for_address": "auto", "timeout": 1}
# By privilege, a VM that needs it.
NEEDS = {
    "VM.Audit": CLONE,
    "VM.Allocate": CLONE,
    "VM.Clone": CLONE,
    "VM.PowerMgmt": CLONE | {"state": "started"},
    "VM.Migrate": CLONE | {"node": "pve2", "storage": "local-lvm"},
    "VM.Config.CDROM": CLONE | {"disks": [{"slot": "ide0", "iso": "none"}]},
    "VM.Config.CPU": CLONE | {"cpu": {"cores": 4}},
    "VM.Config.Cloudinit": CLONE | SEED,
    "VM.Config.Disk": CLONE | {"disks": [{"slot": "scsi0", "size": 20}]},
    "VM.Config.HWType": CLONE | {"display": "std"},
    "VM.Config.Memory": CLONE | {"memory": "2G"},
    "VM.Config.Network": CLONE | {"nics": [{"slot": "net0", "vlan": 20}]},
    "VM.Config.Options": CLONE | {"tags": ["web"]},
    "VM.GuestAgent.Audit": WAITS,
    "VM.Monitor": WAITS,
    "Datastore.Audit": CLONE | {"disks": [{"slot": "scsi1", "volume": "shared:9001/base-9001-disk-0.qcow2"}]},
    "Datastore.AllocateSpace": CLONE,
    "Datastore.AllocateTemplate": CLONE | SEED,
    "SDN.Use": CLONE,
    "Pool.Audit": CLONE | {"pool": "web"},
    "Pool.Allocate": {"name": "old", "pool": "web"},
    "Sys.Console": CLONE | {"ha": True},
    "Mapping.Use": CLONE | {"usb": [{"slot": "usb0", "mapping": "dongle"}]},
}
# The vm module does without these: it spreads VMs evenly, and warns that it could not wait.
WANTS = {"Sys.Audit": {"clone": "debian-13"}, "VM.GuestAgent.FileRead": WAITS | {"wait_for_cloud_init": True}}
# These are for the other stages of up.
STAGES = {
    "VM.GuestAgent.Unrestricted": {
        "vms": [{"name": "app", "clone": "windows-2025", "state": "started"}],
        "agent_commands": ["app"],
    },
    "Sys.AccessNetwork": {
        "vms": [{"name": "web", "clone": "noble"}],
        "templates": {"noble": {"url": "https://127.0.0.1/noble.img"}},
    },
}


@pytest.mark.parametrize("uses", [WITH_WINDOWS, ["pools", "devices", "ha"]], ids=["windows", "others"])
@both_versions
def test_without_any_one_privilege_preflight_names_it_and_vm_is_refused(pve, access, file, uses):
    pve.cluster.call("POST", "/pools", poolid="web")
    vm(pve, name="old")
    granted, env = access(uses=uses)["privileges"], pve.env | token_in(file)
    of_default = set(access(check=True)["privileges"]) if uses != WITH_WINDOWS else set()
    # No stage of up needs VM.Snapshot. test_patch.py takes that one away.
    for number, privilege in enumerate(sorted(set(granted) - of_default - {"VM.Snapshot"})):
        options = STAGES.get(privilege) or {"vms": [{"name": f"vm{number}"} | (NEEDS | WANTS)[privilege]]}
        pve.cluster.call("PUT", "/access/roles/Drawbridge", privs=",".join(granted))
        assert call(PREFLIGHT, env, **options)["problems"] == [], privilege

        pve.cluster.call("PUT", "/access/roles/Drawbridge", privs=",".join(set(granted) - {privilege}))
        found = call(PREFLIGHT, env, **options)
        named = {re.search(r" lacks (\S+)", each["cause"])[1] for each in found["problems"]}
        if privilege in WANTS:
            assert (named, f" lacks {privilege} " in json.dumps(found["notices"])) == (set(), True), privilege
        else:
            assert named == {privilege}
        if privilege in NEEDS:
            refused = call(VM, env, **options["vms"][0])
            assert re.search("Permission check failed|may not|can see|lacks Sys.Console", refused.get("cause", "")), (
                privilege
            )


def test_the_documentation_has_the_table():
    table, page = ((ROOT / f"docs/{name}.md").read_text() for name in ("reference/privileges", "how-to/token"))
    rows = re.findall(r"^\| `([A-Z][\w.]+)` \| (?:`(\w+)` )?\| (.+?) \|", table, re.MULTILINE)
    assert rows == [(row.name, row.use, row.purpose[0].upper() + row.purpose[1:]) for row in PRIVILEGES.values()]
    by_hand = re.search(r'--privs "(.+?)"', page, re.DOTALL)[1].replace("\\", "").split()
    assert set(by_hand) == role_for(DEFAULT_USES, 9)
    spec = yaml.safe_load((ROOT / "roles/access/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    assert spec["options"]["access_uses"]["choices"] == [*USES, "all"]
