"""The role access on the lab's nodes, and the playbooks with the token and the SSH account that it makes."""

import json
import subprocess
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.module import ACCESS
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snippet.module import SNIPPET
from lab.handle import isolation
from lab.windows import computer_accounts
from support.ansible import playbook
from support.fleet import by_name, inventory, plan
from support.modules import call, config_of, guests, token_in, vm, writes

DEMO = Path(__file__).parents[2] / "examples/demo"
ROLE = [{"hosts": "localhost", "gather_facts": False, "roles": ["drawbridge.proxmox.access"]}]
ACCOUNT = {"PROXMOX_SSH_USER": "drawbridge"}
POOL_PATHS = ["/pool/web", "/vms/9000", "/storage/local", "/storage/shared", "/sdn/zones/localnetwork/vmbr0"]


def as_root(lab):
    return lab.env | {
        "PROXMOX_TOKEN_ID": "",
        "PROXMOX_USER": "root@pam",
        "PROXMOX_PASSWORD": lab.env["LAB_ROOT_PASSWORD"],
    }


def on_node(lab, command, user="root"):
    argv = ["ssh", "-F", lab.env["PROXMOX_SSH_CONFIG"], "-l", user, "pve1", command]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False).stdout


@pytest.mark.parametrize("version", [8, 9])
def test_the_token_and_the_account_run_the_demo(start_lab, tmp_path, version):
    lab = start_lab(pve=version, windows=True)
    lab.cluster.call("PUT", "/storage/local", content="iso")
    file = tmp_path / "token.env"
    variables = {
        "access_user": "fleet@pve",
        "access_token_file": file,
        "access_uses": ["vms", "windows", "images"],
        "access_ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]],
    }

    twice = playbook(as_root(lab), [ROLE[0] | {"vars": variables}] * 2, "-vvvv", "--diff")

    assert [each.status for each in twice.results if "steps" in each.result] == ["changed", "ok"], twice.output
    token = token_in(file)
    assert not [each for each in (token["PROXMOX_TOKEN_SECRET"], lab.env["LAB_ROOT_PASSWORD"]) if each in twice.output]

    before, env = len(lab.logins()), lab.env | token | ACCOUNT
    up = playbook(env, "drawbridge.proxmox.up", inventory=DEMO / "inventory.yml")
    assert (up.rc, "Warning" in up.output, "[WARNING]" in up.output) == (0, False, False), up.output
    assert "APP01$" in [account["sAMAccountName"] for account in computer_accounts(lab)]
    down = playbook(env, "drawbridge.proxmox.down", "-e", "confirm=true", inventory=DEMO / "inventory.yml")
    assert (down.rc, guests(lab), list(lab.dir.glob("nodes/*/snippets/*"))) == (0, [], []), down.output
    assert {login["user"] for login in lab.logins()[before:] if login["host"].startswith("pve")} == {"drawbridge"}
    assert 403 not in [request["status"] for request in lab.requests()]


@pytest.mark.parametrize(("version", "paths"), [(8, ["/"]), (9, POOL_PATHS)], ids=["everywhere", "in a pool"])
def test_a_token_with_the_default_uses_restarts_rebuilds_prunes_and_imports(start_lab, tmp_path, version, paths):
    if isolation() != "root":
        pytest.skip("Only root can make accounts.")
    lab, file = start_lab(pve=version), tmp_path / "token.env"
    lab.cluster.call("POST", "/pools", poolid="web")
    (lab.dir / "shared").chmod(0o755)  # as a node mounts it
    variables = {
        "access_user": "fleet@pve",
        "access_token_file": "{{ inventory_dir }}/token.env",
        "access_paths": paths,
        "access_ssh_keys": ["{{ lookup('file', 'ops.pub') }}"],
    }
    (tmp_path / "ops.pub").write_text(lab.env["LAB_SSH_PUBLIC_KEY"])
    (tmp_path / "fleet.json").write_text(json.dumps({"all": {"vars": variables}}))
    made = playbook(as_root(lab), "drawbridge.proxmox.access", inventory=tmp_path / "fleet.json")
    assert made.rc == 0, made.output
    vm(lab, name="outside", vmid=100, owner="other")
    lab.env |= token_in(file) | ACCOUNT
    options = {"clone": "debian-13", "pool": "web", "cloud_init": {"user_data": {"timezone": "UTC"}}}
    options |= {"disks": [{"slot": "scsi1", "size": "1G"}]}
    kept = vm(lab, name="kept", owner="lab", node="pve2", state="started", **options)
    vm(lab, name="left", owner="lab", **options)
    assert vm(lab, name="kept", cpu={"cores": 2})["pending"] == ["cores"]
    before, mark = config_of(lab, kept), len(lab.requests())

    for name in ("restart", "rebuild", "prune", "import"):
        arguments = ("-e", "confirm=true", "-e", f"import_file={tmp_path / 'fleet.yml'}")
        declared = inventory({"kept": {"provision_vm": options}}, rebuild_hosts=["kept"])
        run = playbook(lab.env, f"drawbridge.proxmox.{name}", *arguments, inventory=declared)
        is_partial = name == "import" and paths == POOL_PATHS
        assert (run.rc, run.output.count("[WARNING]")) == (0, int(is_partial)), run.output
        assert any(each["changed"] for each in run.stats.values()), run.output

    after = config_of(lab, kept, current=1)
    assert (after["cores"], after["scsi0"] != before["scsi0"], after["scsi1"]) == (2, True, before["scsi1"])
    assert [each["name"] for each in guests(lab)] == ["outside", "kept"]
    assert {file.name.split("-")[-2] for file in lab.dir.glob("nodes/*/snippets/*")} == {"kept"}
    _run, document = plan(lab, tmp_path / "fleet.yml", tmp_path)
    assert (list(by_name(document)), document["drift"]) == (["kept"], False)
    refused = {each["path"] for each in lab.requests()[mark:] if each["status"] == 403}
    assert refused == ({"/cluster/status"} if paths == POOL_PATHS else set())


def test_a_storage_that_is_left_empty_is_none_and_not_the_default(lab, tmp_path):
    lab.cluster.call("PUT", "/storage/local", content="iso")
    plays = [
        ROLE[0] | {"vars": {"access_token_file": tmp_path / "token", **more}} for more in ({}, {"access_storage": None})
    ]
    done = playbook(as_root(lab), plays, "--check")
    planned = [each.result["steps"] for each in done.results if "steps" in each.result]
    assert [any("snippets" in step for step in steps) for steps in planned] == [True, False], done.output


def test_the_account_writes_its_own_snippets_and_nothing_more(lab, tmp_path):
    if isolation() != "root":
        pytest.skip("Only root can make accounts.")
    options = {"user": "fleet@pve", "token": "fleet", "role": "Fleet", "uses": [], "paths": ["/"], "storage": "local"}
    options |= {"token_file": str(tmp_path / "token"), "account_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    web = {"name": "web01", "clone": "debian-13", "node": "pve1"}
    vm(lab, **web, cloud_init={"user_data": {"packages": ["nginx"]}})
    hook = {"name": "hook.sh", "node": "pve1", "mode": "0755"}
    call(SNIPPET, lab.env, **hook, content="root's")
    mark = len(lab.requests())

    assert call(ACCESS, as_root(lab), **options, account="sshd")["code"] == "node_account_failed"
    plan = call(ACCESS, as_root(lab), **options, account="drawbridge", account_uid=1500, check=True)
    assert (writes(lab, mark), on_node(lab, "getent passwd drawbridge")) == ([], "")
    assert call(ACCESS, as_root(lab), **options, account="drawbridge", account_uid=1500)["steps"] == plan["steps"]
    assert call(ACCESS, as_root(lab), **options, account="drawbridge")["steps"] == []

    assert on_node(lab, "id drawbridge") == "uid=1500(drawbridge) gid=1500(drawbridge) groups=1500(drawbridge)\n"
    assert "drawbridge" not in Path("/etc/passwd").read_text()
    lab.env |= ACCOUNT
    assert vm(lab, **web, cloud_init={"user_data": {"packages": ["vim"]}})["changed"]
    assert call(SNIPPET, lab.env, **hook, content="replaced")["code"] == "remote_file_denied"
    assert (lab.dir / "nodes/pve1/snippets/hook.sh").read_text() == "root's"
    assert "uid=" not in on_node(lab, "id", user="drawbridge")
    batch = "-ln -s hook.sh /var/lib/vz/snippets/link\n-rm .ssh/authorized_keys\nls .ssh\n"
    argv = ["sftp", "-F", lab.env["PROXMOX_SSH_CONFIG"], "-b", "-", "drawbridge@pve1"]
    sftp = subprocess.run(argv, input=batch, capture_output=True, text=True, check=False)
    assert (sftp.returncode, sftp.stderr.count("Permission denied")) == (0, 2), sftp.stderr
