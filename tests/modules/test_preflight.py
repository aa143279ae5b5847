"""preflight against the simulator. What needs SSH is in e2e/test_preflight.py."""

import json
import re
import shlex

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from lab.pve.access import usual_privileges
from lab.pve.api import listings
from support.modules import both_versions, call, in_this_process, requests_since, vm, writes

CLONE = {"name": "web01", "clone": "debian-13", "node": "pve1"}
ISO = {"user_data": {"packages": ["nginx"]}, "delivery": "iso"}
TEMPLATES = {"noble": {"url": "https://127.0.0.1/noble.img"}}
GIB = 1 << 30


def preflight(pve, *vms, **options):
    mark = len(pve.requests())
    result = call(PREFLIGHT, pve.env, vms=list(vms), **options)
    assert (writes(pve, mark), result["changed"], bool(result.get("failed"))) == ([], False, bool(result["problems"]))
    return result


def codes(result, kind="problems"):
    return [problem["code"] for problem in result[kind]]


def use_token(pve, privileges, path="/"):
    token, secret = pve.cluster.add_token(privileges, path)
    pve.env.update(PROXMOX_TOKEN_ID=token, PROXMOX_TOKEN_SECRET=secret)
    return token


def without(pve, *privileges):
    return use_token(pve, usual_privileges(pve.cluster.version) - set(privileges))


def nic(**fields):
    return {"nics": [{"slot": "net0", **fields}]}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"memroy": "2G"}, "invalid_option"),
        ({"memory": "lots"}, "invalid_option"),
        ({"cloud_init": {"delivery": "iso", "user_data": "#cloud-config\n: [\n"}}, "user_data_invalid"),
        ({"node": "pve9"}, "node_not_found"),
        ({"clone": "debian-12"}, "template_not_found"),
        ({"vmid": 9001}, "vmid_taken"),
        ({"pool": "web"}, "pool_not_found"),
        ({"storage": "ceph"}, "storage_not_found"),
        ({"disks": [{"slot": "scsi1", "size": 8, "storage": "local"}]}, "storage_content_disabled"),
        ({"disks": [{"slot": "scsi0", "size": 2}]}, "disk_would_shrink"),
        ({"disks": [{"slot": "ide0", "iso": "local:iso/none.iso"}]}, "volume_not_found"),
        ({"disks": [{"slot": "scsi1", "import_from": "/root/a.qcow2"}]}, "import_source_refused"),
        (nic(bridge="vmbr7"), "bridge_not_found"),
    ],
)
def test_it_finds_what_the_vm_module_would_refuse(pve, options, code):
    assert call(VM, pve.env, **CLONE | options)["code"] == code
    result = preflight(pve, CLONE | options, CLONE | {"name": "web02"})
    assert [(each["code"], each["vms"]) for each in result["problems"]] == [(code, ["web01"])]


def test_a_bridge_is_one_problem_if_no_node_has_it(pve):
    pve.cluster.state.bridges.update(pve2=("vmbr0",))
    places = [(node, bridge) for node in ("pve1", "pve2") for bridge in ("vmbr1", "vmbr7")]
    result = preflight(
        pve, *(CLONE | nic(bridge=bridge) | {"name": node + bridge, "node": node} for node, bridge in places)
    )
    assert {each["cause"].partition(" that ")[0]: each["vms"] for each in result["problems"]} == {
        "Node pve2 has no bridge vmbr1": ["pve2vmbr1"],
        "The cluster has no bridge vmbr7": ["pve1vmbr7", "pve2vmbr7"],
    }


def test_one_vm_gets_all_its_problems_at_once(pve):
    wrong = {"node": "pve9", "clone": "debian-12", "pool": "web", "storage": "ceph", "config": {"args": "-S"}}
    result = preflight(pve, CLONE | wrong | nic(bridge="vmbr7", ip="192.0.2.5/24", gateway="192.0.3.1"))
    assert sorted(codes(result)) == [
        "bridge_not_found",
        "gateway_outside_subnet",
        "node_not_found",
        "pool_not_found",
        "root_required",
        "storage_not_found",
        "template_not_found",
    ]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {"name": "web01"}, ["duplicate_name"]),
        ({}, {"name": "web01", "state": "absent"}, []),
        ({"vmid": 200}, {"vmid": "200"}, ["duplicate_vmid"]),
        (nic(ip="192.0.2.5/24"), nic(ip="192.0.2.5/25", bridge="vmbr0"), ["duplicate_address"]),
        (nic(ip="192.0.2.5/24"), {"config": {"ipconfig0": "ip=192.0.2.5/24"}}, ["duplicate_address"]),
        (nic(mac="bc:24:11:00:00:01"), nic(mac="BC-24-11-00-00-01"), ["duplicate_address"]),
        (nic(ip="192.0.2.5/24", vlan=10), nic(ip="192.0.2.5/24", vlan=20), []),
        (nic(ip="192.0.2.5/24", bridge="vmbr0"), nic(ip="192.0.2.5/24", bridge="vmbr1"), []),
        (nic(ip="192.0.2.5/24"), nic(ip="192.0.2.5/24") | {"state": "stopped"}, []),
        ({}, {"state": "absent", "memory": "lots", "cloud_init": {"ssh_keys": ["none"]}}, []),
        (nic(ip="dhcp"), nic(ip="dhcp"), []),
        (nic(ip="192.0.2.5/32", gateway="198.51.100.1"), nic(ip6="2001:db8::5/64", gateway6="fe80::1"), []),
        ({}, nic(ip6="2001:db8::5/64", gateway6="2001:db8:1::1"), ["gateway_outside_subnet"]),
        ({"name": "a-long-linux-host-name"}, {"name": "app01.corp.example.com", "clone": "windows-2025"}, []),
        ({}, {"name": "windows-appserver", "clone": "windows-2025"}, ["computer_name_invalid"]),
    ],
)
def test_the_fleet_is_held_against_itself(pve, first, second, expected):
    assert codes(preflight(pve, CLONE | first, CLONE | {"name": "web02"} | second)) == expected


def test_a_wrong_option_hides_nothing_else_of_its_vm(pve):
    wrong = {"memroy": "2G", "on_boot": "maybe", "vmid": 200, "balloon": "lots", "clone": "debian-12"}
    result = preflight(pve, CLONE | wrong | nic(bridge="vmbr7"), CLONE | {"name": "web02", "vmid": 200})
    assert codes(result) == ["invalid_option"] * 3 + ["duplicate_vmid", "template_not_found", "bridge_not_found"]
    # Without its clone it would be a new VM, whose disk lacks a storage.
    misspelt = {"name": "a", "clonee": "debian-13", "disks": [{"slot": "scsi0", "size": 20}]}
    assert [each["cause"] for each in preflight(pve, misspelt)["problems"]] == ["There is no option clonee. Affects a."]


def test_a_running_windows_vm_with_an_ostype_and_a_password_is_no_problem(pve):
    options = {"name": "app", "clone": "windows-2025", "ostype": "win10", "cloud_init": {"password": "pa55word"}}
    vm(pve, **options, state="started")
    assert codes(preflight(pve, options)) == []


def test_a_declared_template_that_was_made_by_hand_stops_only_new_clones(pve):
    templates = {"debian-13": TEMPLATES["noble"]}
    vm(pve, **CLONE)
    result = preflight(pve, CLONE, CLONE | {"name": "web02"}, templates=templates)
    (problem,) = result["problems"]
    assert (problem["code"], problem["vms"], result["notices"]) == ("vm_not_owned", ["web02"], [])


def test_a_right_on_one_vlan_is_enough(pve):
    pve.cluster.grant(without(pve, "SDN.Use"), ["SDN.Use"], "/sdn/zones/localnetwork/vmbr1/7")
    assert codes(preflight(pve, {"name": "web01"} | nic(bridge="vmbr1", vlan=7))) == []
    assert codes(preflight(pve, {"name": "web01"} | nic(bridge="vmbr1", vlan=8))) == ["permission_denied"]


def test_what_depends_on_a_failed_check_is_not_run(pve):
    pve.cluster.set_timing(unauthorized=0)
    secret = "00000000-0000-0000-0000-000000000000"
    result = preflight(pve, CLONE | nic(mac="wrong"), api_token_secret=secret)
    assert codes(result) == ["invalid_option", "api_auth_failed"]
    assert [result["checks"][name] for name in ("certificate", "token", "templates")] == ["ok", "failed", "not run"]

    del pve.env["PROXMOX_CA_PATH"]
    assert [preflight(pve, CLONE)["checks"][name] for name in ("certificate", "token")] == ["failed", "not run"]


@both_versions
def test_a_separated_token_without_rights_is_one_problem(pve):
    user = pve.env["PROXMOX_USER"]
    secret = pve.cluster.call("POST", f"/access/users/{user}/token/bare")["value"]
    (problem,) = preflight(pve, CLONE, api_token_id="bare", api_token_secret=secret)["problems"]
    assert problem["code"] == "no_privileges"
    assert f"pveum user token modify {user} bare --privsep 0" in problem["fix"]


@pytest.mark.parametrize("pve", [8], indirect=True)
@pytest.mark.parametrize(("release", "kind"), [("7.4-19", "problems"), ("8.2.4", "notices")])
def test_an_old_version(pve, monkeypatch, release, kind):
    monkeypatch.setitem(listings._RELEASES, 8, release)
    result = preflight(pve, CLONE)
    assert (codes(result, kind), len(result["problems"] + result["notices"])) == (["version_unsupported"], 1)


def test_quorum_and_offline_nodes(pve):
    vm(pve, **CLONE | {"node": "pve3", "vmid": 200})
    pve.cluster.set_node_online("pve3", False)
    assert codes(preflight(pve, {"name": "web02", "vmid": 201, "clone": "9000"})) == []
    # Its name is not known while its node is down, so any new name may be its own.
    assert codes(preflight(pve, {"name": "web02", "clone": "9000"})) == ["node_offline"]
    pve.cluster.set_node_online("pve2", False)
    assert codes(preflight(pve, {"name": "web01", "vmid": 200}))[0] == "no_quorum"


@both_versions
def test_the_commands_in_the_fixes_mend_the_privileges(pve):
    fleet = [CLONE | {"state": "started", "memory": "2G", "storage": "local-lvm"} | nic(bridge="vmbr1", vlan=7)]
    without(pve, "VM.Config.Memory", "VM.PowerMgmt", "Datastore.AllocateSpace", "SDN.Use")
    commands = dict.fromkeys(
        re.findall(r"pveum [^;\n]+", "\n".join(p["fix"] for p in preflight(pve, *fleet)["problems"]))
    )
    roles = set()
    for _pveum, noun, _verb, name, *flags in map(shlex.split, commands):
        params = {flag.lstrip("-"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        if noun == "acl":
            pve.cluster.call("PUT", "/access/acl", path=name, **params)
        elif name not in roles:
            roles.add(name)
            pve.cluster.call("POST", "/access/roles", roleid=name, **params)
    assert codes(preflight(pve, *fleet)) == []
    assert vm(pve, **fleet[0])["status"] == "running"


@both_versions
def test_rights_on_a_pool_and_on_single_paths_are_enough(pve):
    pve.cluster.call("POST", "/pools", poolid="web")
    token = use_token(pve, None, "/pool/web")
    pve.cluster.grant(token, ["VM.Audit", "VM.Clone"], "/vms/9000")
    pve.cluster.grant(token, ["Datastore.AllocateSpace"], "/storage/shared")
    pve.cluster.grant(token, ["SDN.Use"], "/sdn/zones/localnetwork/vmbr0")
    options = {"name": "web01", "clone": "debian-13", "pool": "web", "memory": "2G", "state": "started"}

    result = preflight(pve, options)
    assert (codes(result), result["checks"]["quorum"]) == ([], "not run")
    assert [" Sys.Audit on /nodes," in notice["cause"] for notice in result["notices"]] == [True]
    assert "lacks VM.Allocate on /vms," in json.dumps(preflight(pve, options | {"pool": None})["problems"])
    vm(pve, **options)
    assert codes(preflight(pve, options)) == []


def test_root_may_do_what_no_token_may(pve):
    options = CLONE | {"config": {"args": "-S", "serial1": "/dev/ttyS0", "usb0": "host=1-1"}}
    token, secret = pve.cluster.add_root_token()
    assert codes(preflight(pve, options, api_token_id=token, api_token_secret=secret)) == ["root_required"] * 3
    assert codes(preflight(pve, options, api_user="root@pam", api_password=pve.root_password)) == []


@both_versions
def test_a_vm_that_exists_needs_only_what_its_changes_need(pve):
    options = CLONE | {
        "memory": "2G",
        "storage": "local-lvm",
        "disks": [{"slot": "scsi0", "size": 100}],
        "cloud_init": ISO,
    }
    vm(pve, **options)
    pve.cluster.call("DELETE", "/nodes/pve1/qemu/9000")
    pve.cluster.state.storages.redefine("local-lvm", capacity=GIB)
    assert codes(preflight(pve, options)) == []
    assert codes(preflight(pve, options | nic(bridge="vmbr7"))) == ["bridge_not_found"]
    vm(pve, name="web02", node="pve1")
    twins = (options | nic(ip="192.0.2.5/24"), options | {"name": "web02"} | nic(ip="192.0.2.6"))
    assert [(each["code"], each["vms"]) for each in preflight(pve, *twins)["problems"]] == [
        ("invalid_option", ["web02"])
    ]

    use_token(pve, ["VM.Audit", "Datastore.Audit"])
    assert (codes(preflight(pve, options)), vm(pve, **options)["changed"]) == ([], False)
    (problem,) = preflight(pve, options | {"memory": "4G"})["problems"]
    assert "VM.Config.Memory" in problem["cause"]
    edited = preflight(pve, options | {"cloud_init": ISO | {"user_data": {"packages": ["vim"]}}})
    assert "lacks Datastore.Allocate on /storage/shared" in json.dumps(edited["problems"])


def test_a_template_among_the_vms_is_no_problem(pve):
    base = {
        "name": "base",
        "vmid": 200,
        "state": "template",
        "storage": "shared",
        "disks": [{"slot": "scsi0", "size": 8}],
    }
    assert codes(preflight(pve, CLONE | {"clone": "base"}, CLONE | {"name": "web02", "clone": 200}, base)) == []
    assert codes(preflight(pve, CLONE | {"clone": "base"}, base | {"state": "absent"})) == ["template_not_found"]


def test_a_template_that_does_not_fit_hides_nothing_else(pve):
    result = preflight(pve, CLONE | {"disks": [{"slot": "scsi0", "size": 2}]} | nic(bridge="vmbr7"))
    assert (codes(result), result["checks"]["privileges"]) == (["disk_would_shrink", "bridge_not_found"], "partly run")


@both_versions
def test_a_template_that_the_run_builds_is_no_problem(pve):
    clone = CLONE | {"clone": "noble", "node": "pve2", "disks": [{"slot": "scsi0", "size": 20}]}
    assert codes(preflight(pve, clone, templates=TEMPLATES | {"unused": {}})) == []
    vm(pve, name="noble", owner="drawbridge/templates")  # as another slice's build leaves it at first
    assert codes(preflight(pve, clone, templates=TEMPLATES)) == []
    pve.cluster.call("PUT", "/storage/local", content="iso")
    named = {"noble": TEMPLATES["noble"] | {"image_storage": "local"}}
    assert codes(preflight(pve, clone, templates=named)) == ["storage_content_disabled"]
    result = preflight(pve, clone, templates={"noble": {"url": "https://u:hunter2@127.0.0.1/a.qcow2.xz"}})
    assert (codes(result), "hunter2" in json.dumps(result)) == (["image_compressed"], False)


@pytest.mark.parametrize(
    ("kind", "sizes", "problems", "notices"),
    [("lvm", [60, 30], 0, 0), ("lvm", [60, 60], 1, 0), ("lvmthin", [60, 60], 0, 1), ("lvmthin", [120], 1, 0)],
)
def test_free_space(pve, kind, sizes, problems, notices):
    pve.cluster.state.storages.redefine("local-lvm", type=kind, capacity=100 * GIB)
    disks = [{"storage": "local-lvm", "disks": [{"slot": "scsi0", "size": size}]} for size in sizes]
    fleet = [CLONE | {"name": f"web{number}"} | each for number, each in enumerate(disks)]
    result = preflight(pve, *fleet, fleet[0] | {"name": "other", "node": "pve2", "disks": None})
    assert (codes(result), codes(result, "notices")) == (["storage_full"] * problems, ["storage_full"] * notices)
    assert codes(preflight(pve, *fleet, ignore=["storage_full"])) == []


@in_this_process
def test_a_new_vm_costs_no_request_and_one_that_exists_two(pve):
    def cost(count):
        common = {"clone": "debian-13", "memory": "1G", "cloud_init": {"password": "pa55word"}}
        fleet = [common | {"name": f"web{n}"} | nic(bridge="vmbr1", vlan=n + 1) for n in range(count)]
        mark = len(pve.requests())
        preflight(pve, *fleet)
        return requests_since(pve, mark)

    assert cost(200) == cost(20) < 20
    pve.cluster.set_timing(fork=0)
    for n in range(200):
        pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=100 + n, name=f"web{n}")
    pve.cluster.refresh_stats()
    assert cost(200) - cost(20) == 2 * 180
