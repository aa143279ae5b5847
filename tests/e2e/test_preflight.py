"""The playbook preflight, through the bastion."""

import shutil
from pathlib import Path

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT as MODULE
from support.ansible import playbook, task
from support.modules import call, requests_since, vm, writes

PREFLIGHT = "drawbridge.proxmox.preflight"
PASSWORD = "Gue5t pa$$word"
DOMAIN = {"domain_join_domain": "corp.example.com", "domain_join_user": "joiner", "domain_join_password": PASSWORD}
USER_DATA = {"user_data": {"packages": ["nginx"]}, "password": PASSWORD}
STARTS = [
    {"ansible.builtin.import_playbook": PREFLIGHT},
    {"hosts": "all", "gather_facts": False, "tasks": [{"name": "later", "debug": {"msg": "went on"}}]},
]


def host(**options):
    return {"provision_vm": {"clone": "debian-13", "node": "pve1", **options}}


def nic(**fields):
    return [{"slot": "net0", **fields}]


def run(lab, hosts, *args, plays=PREFLIGHT, variables=None, env=None):
    shared = {"provision_owner": "lab", **(variables or {})}
    done = playbook(lab.env | (env or {}), plays, *args, inventory={"all": {"hosts": hosts, "vars": shared}})
    assert "Traceback" not in done.output, done.output
    assert not [secret for secret in (PASSWORD, lab.env["PROXMOX_TOKEN_SECRET"]) if secret in done.output]
    (result,) = [each.result for each in done.results if each.task == "Preflight"]
    return done, result


def found(result):
    return sorted((problem["code"], *problem["vms"]) for problem in result["problems"])


def test_twelve_problems_are_all_found_in_one_run(lab):
    lab.cluster.grant(lab.env["PROXMOX_USER"], ["VM.Audit"], "/vms/9001")
    lab.cluster.call("PUT", "/storage/shared", content="images,iso")
    shutil.rmtree(lab.dir / "nodes/pve3")
    hosts = {
        "healthy": host(node="pve2", cloud_init=USER_DATA),
        "typo": host(memroy="2G", cloud_init=USER_DATA),
        "twin1": host(nics=nic(ip="127.20.0.50/16")),
        "twin2": host(nics=nic(ip="{{ ansible_host }}/16")) | {"ansible_host": "127.20.0.50"},
        "gateway": host(nics=nic(ip="127.20.0.51/24", gateway="127.21.0.1")),
        "windows-appserver-01": host(clone="windows-2025") | DOMAIN,
        "args": host(config={"args": "-S"}),
        "node": host(node="pve9"),
        "template": host(clone="debian-12"),
        "bridge": host(nics=nic(bridge="vmbr7")),
        "content": host(cloud_init=USER_DATA | {"storage": "shared"}),
        "huge": host(disks=[{"slot": "scsi1", "size": "20T", "storage": "local-lvm"}]),
        "ssh": host(node="pve3", cloud_init=USER_DATA),
        "printer": {},
    }

    done, result = run(lab, hosts, "-vvvv", "--diff", plays=STARTS)

    assert found(result) == [
        ("bridge_not_found", "bridge"),
        ("computer_name_invalid", "windows-appserver-01"),
        ("duplicate_address", "twin1", "twin2"),
        ("gateway_outside_subnet", "gateway"),
        ("invalid_option", "typo"),
        ("node_not_found", "node"),
        ("permission_denied", "windows-appserver-01"),
        ("remote_file_missing", "ssh"),
        ("root_required", "args"),
        ("storage_content_disabled", "content"),
        ("storage_full", "huge"),
        ("template_not_found", "template"),
    ]
    assert (done.rc, writes(lab), [each.task for each in done.results]) == (2, [], ["Preflight"])
    assert all(f"\n  {each['cause']}\n  Fix: {each['fix']}\n" in done.output for each in result["problems"])
    assert "Fix: Use another, or run: pvesm set shared --content images,iso,snippets" in done.output

    before = len(lab.logins())
    done, result = run(lab, hosts, "--limit", "healthy,twin1,printer", plays=STARTS)
    assert (done.rc, result["problems"], result["notices"], result["checks"]["ssh"]) == (0, [], [], "ok")
    assert ([login["host"] for login in lab.logins()[before:]], writes(lab)) == (["bastion", "pve2"], [])
    assert list(lab.dir.glob("nodes/pve2/snippets/*")) == []


def test_a_healthy_fleet_has_none_and_ten_times_the_hosts_cost_no_more(shared_lab):
    lab = shared_lab
    variables = {
        "cloud_templates": {"noble": {"url": "https://127.0.0.1/noble.img", "storage": "shared"}},
        "provision_vm": {
            "clone": "{{ 'noble' if inventory_hostname.endswith('7') else 'debian-13' }}",
            "vmid": "{{ wanted_id | default(omit) }}",
            "nics": nic(ip="127.20.3.{{ inventory_hostname[3:] | int }}/16", gateway="127.20.0.1"),
            "cloud_init": USER_DATA,
        },
    }
    costs = []
    for count in (20, 200):
        mark = len(lab.requests())
        windows = host(clone="windows-2025", name="a-vm-with-a-long-name", cloud_init={"password": PASSWORD}) | DOMAIN
        done, result = run(lab, {f"web[001:{count:03}]": {}, "app01": windows}, variables=variables)
        assert (done.rc, result["problems"], result["notices"]) == (0, [], []), done.output
        assert set(result["checks"].values()) == {"ok", "not needed"}
        costs.append(requests_since(lab, mark))
    assert costs[1] == costs[0] < 30


def test_variables_that_the_run_brings_are_no_problem(shared_lab):
    by_name = host(nics=nic(ip="{{ vars['address'] }}/16"), description="Of {{ provision_owner }}")
    member = host(clone="windows-2025") | DOMAIN
    hosts = {
        "web01": by_name | {"address": "127.20.0.61"},
        "web02": by_name | {"address": "127.20.0.62"},
        "app01": member | {"domain_join_server": "{{ hostvars.web01.provision_machine.addresses[0] }}"},
        "app02": member | {"domain_join_server": "{{ hostvars.web01.ansible_host }}"},
        "app03": member | {"domain_join_password": "{{ vault_forgotten }}"},
    }
    assert found(run(shared_lab, hosts)[1]) == [("invalid_option", "app03")]


def test_each_host_is_checked_with_its_own_settings_and_a_token_only_fleet_logs_in_to_no_node(shared_lab):
    lab, seed = shared_lab, USER_DATA | {"delivery": "iso"}
    token, secret = lab.cluster.add_token([])
    hosts = {
        "other": host(cloud_init=seed) | {"proxmox_api_token_id": token, "proxmox_api_token_secret": secret},
        "web01": host(cloud_init=seed),
        "web02": host(cloud_init=seed, memory="{{ not_defined }}"),
        "web03": host(cloud_init=seed, node="pve9"),
        "nowhere": host(nics=nic(mac="wrong")) | {"proxmox_api_host": "http://127.0.0.1"},
    }
    before = len(lab.logins())

    done, result = run(lab, hosts, "-e", '{"preflight_ignore": ["node_not_found"]}')

    assert found(result) == [
        ("invalid_option",),
        ("invalid_option", "nowhere"),
        ("invalid_option", "web02"),
        ("no_privileges",),
    ]
    assert ([notice["vms"] for notice in result["notices"]], secret in done.output) == ([["web03"]], False)
    assert [login["host"] for login in lab.logins()[before:]] == ["bastion"]


def test_what_windows_needs_on_the_controller_is_named_before_any_vm(shared_lab, tmp_path):
    (tmp_path / "ansible_collections/drawbridge").mkdir(parents=True)
    (tmp_path / "ansible_collections/drawbridge/proxmox").symlink_to(Path(__file__).parents[2])
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['requests_credssp'] = None\n")
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}
    app = host(clone="windows-2025") | DOMAIN | {"ansible_winrm_transport": "credssp"}

    _done, result = run(shared_lab, {"app01": app, "web01": host() | DOMAIN}, env=env | {"PYTHONPATH": str(tmp_path)})

    assert found(result) == [("missing_collection", "app01"), ("missing_library", "app01")]


def test_a_node_that_refuses_the_login_is_asked_once_for_all_its_vms(shared_lab):
    vms = [{"name": f"old{n}", "clone": "debian-13", "node": "pve2", "cloud_init": USER_DATA} for n in range(2)]
    vm(shared_lab, **vms[0])

    (problem,) = call(MODULE, shared_lab.env, vms=vms, ssh_user="stranger")["problems"]

    assert (problem["code"], problem["vms"]) == ("ssh_auth_failed", ["old0", "old1"])
    assert "delivery: iso" in problem["fix"]
    assert (shared_lab.dir / "sshd.log").read_text().count("pve2: Invalid user stranger") == 1


def test_the_module_as_a_process(shared_lab):
    vms = [{"name": "web01", "clone": "debian-12", "cloud_init": USER_DATA}]
    result = task(shared_lab.env, "preflight", keywords={"vars": {"proxmox_in_process": False}}, vms=vms)
    assert (result["code"], found(result)) == ("template_not_found", [("template_not_found", "web01")])
    assert (result["checks"]["ssh"], PASSWORD in str(result)) == ("ok", False)
