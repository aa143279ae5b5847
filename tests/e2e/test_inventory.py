"""The inventory plugin under the real ansible-inventory and ansible-playbook."""

import json
import os
import subprocess
import textwrap
from dataclasses import dataclass

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from lab.pve import standalone
from support.ansible import QUICKSTART, playbook
from support.modules import vm

PLUGIN = "drawbridge.proxmox.vms"


@dataclass(frozen=True)
class Listed:
    stdout: str
    stderr: str  # on one line, since Ansible wraps it

    @property
    def hosts(self):
        return json.loads(self.stdout, object_hook=lambda each: each.get("__ansible_unsafe", each))["_meta"]["hostvars"]

    @property
    def groups(self):
        return {name: sorted(group["hosts"]) for name, group in json.loads(self.stdout).items() if "hosts" in group}


@pytest.fixture
def pve(request, tmp_path):
    with standalone(tmp_path, getattr(request, "param", 9)) as site:
        site.cluster.set_timing(task=0, unauthorized=0)
        yield site


@pytest.fixture
def source(tmp_path):
    def write(file="vms.yml", vaulted=None, **options):
        (tmp_path / "vault-password").write_text("sesame")
        text = yaml.safe_dump({"plugin": PLUGIN, **options})
        for name, value in (vaulted or {}).items():
            cipher = VaultLib().encrypt(value, VaultSecret(b"sesame")).decode()
            text += f"{name}: !vault |\n{textwrap.indent(cipher, '  ')}"
        (tmp_path / file).write_text(text)
        return tmp_path / file

    return write


def listed(env, file, *args):
    (file.parent / "ansible.cfg").touch()
    own = {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "HOME": str(file.parent)}
    argv = [*QUICKSTART, "inventory", "--list", "-i", file, *args]
    done = subprocess.run(
        argv, env=own | env, cwd=file.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return Listed(done.stdout, " ".join(done.stderr.split()))


def create(site, vmid, name, node="pve1", address=None, **config):
    static = {"ide2": "local-lvm:cloudinit", "net0": "virtio,bridge=vmbr0", "ipconfig0": f"ip={address}/8"}
    site.cluster.call("POST", f"/nodes/{node}/qemu", vmid=vmid, name=name, **config, **(static if address else {}))


def without(env, *names):
    return {name: value for name, value in env.items() if name not in names}


@pytest.mark.parametrize("pve", [8, 9], indirect=True)
def test_groups_connections_and_constructed_options(pve, source):
    pve.cluster.call("POST", "/pools", poolid="web-shop")
    create(pve, 100, "web", address="127.0.0.5", ostype="l26", tags="Prod;eu.west", pool="web-shop", ciuser="ops")
    create(pve, 101, "app", "pve2", address="127.0.0.6", ostype="win11", tags="prod")
    create(pve, 102, "test", ostype="l26")
    create(pve, 103, "lost", "pve3", tags="prod")
    pve.cluster.set_node_online("pve3", False)
    constructed = {
        "compose": {"ansible_user": "proxmox_vm.cloud_init_user or 'Administrator'"},
        "groups": {"app": "proxmox_vm.os == 'linux'"},
        "keyed_groups": [{"key": "proxmox_vm.ostype", "prefix": "type"}],
    }
    result = listed(pve.env, source(filters={"tags": "prod"}, strict=True, **constructed))
    assert result.groups == {
        **{group: ["app", "web"] for group in ("proxmox_tag_prod", "proxmox_status_stopped")},
        **{group: ["web"] for group in ("proxmox_tag_eu_west", "proxmox_pool_web_shop", "proxmox_node_pve1")},
        **{group: ["web"] for group in ("proxmox_os_linux", "app", "type_l26")},
        **{group: ["app"] for group in ("proxmox_os_windows", "proxmox_node_pve2", "type_win11")},
    }
    assert without(result.hosts["web"], "proxmox_vm") == {
        "ansible_host": "127.0.0.5",
        "ansible_connection": "drawbridge.proxmox.ssh",
        "ansible_user": "ops",
    }
    assert without(result.hosts["app"], "proxmox_vm") == {
        "ansible_host": "127.0.0.6",
        "ansible_connection": "drawbridge.proxmox.winrm",
        "ansible_user": "Administrator",
    }
    assert "The node pve3 is offline, so VM 103 could not be read." in result.stderr


def test_no_vm_is_lost_to_its_name(pve, source, tmp_path):
    for vmid, name in enumerate(("twin", "twin", "all", "localhost", None, "web"), 100):
        create(pve, vmid, name)
    (tmp_path / "second").mkdir()
    with standalone(tmp_path / "second") as second:
        create(second, 105, "web")
        settings = {"api_port": second.env["PROXMOX_PORT"], "ca_path": second.env["PROXMOX_CA_PATH"]}
        other = source("second.yml", api_token_secret=second.env["PROXMOX_TOKEN_SECRET"], **settings)
        result = listed(pve.env, source(), "-i", other)
    assert sorted(result.hosts) == ["all_102", "localhost_103", "twin_100", "twin_101", "vm_104", "web", "web_105"]
    assert "twin_100, twin_101, all_102, localhost_103" in result.stderr


def test_what_the_user_has_set_wins(pve, source, tmp_path):
    create(pve, 100, "web", address="127.0.0.5", ostype="l26")
    (tmp_path / "static.yml").write_text("all: {hosts: {web: {ansible_host: 127.0.0.7}}}")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("ansible_connection: ssh")
    host = listed(pve.env, tmp_path / "static.yml", "-i", source()).hosts["web"]
    assert (host["ansible_host"], host["ansible_connection"], host["proxmox_vm"]["vmid"]) == ("127.0.0.7", "ssh", 100)


def test_vaulted_and_templated_settings_work_and_reach_neither_hosts_nor_cache(pve, source, tmp_path):
    create(pve, 100, "web", cipassword="Plain-text-1")
    secrets = {"api_token_secret": pve.env["PROXMOX_TOKEN_SECRET"], "ssh_passphrase": "Open-key-1"}
    file = source(
        vaulted=secrets,
        api_port="{{ lookup('env', 'MY_PORT') }}",
        validate_certs="{{ 1 == 1 }}",
        filters={"name": "{{ stem }}*"},
        cache=True,
        cache_plugin="jsonfile",
        cache_connection=str(tmp_path / "cache"),
    )
    env = without(pve.env, "PROXMOX_PORT") | {"MY_PORT": pve.env["PROXMOX_PORT"], "PROXMOX_TOKEN_SECRET": "outranked"}
    args = ("--vault-password-file", "vault-password", "-e", "stem=w")
    first = listed(env, file, *args)
    assert "__ansible_vault" in first.hosts["web"]["proxmox_ssh_passphrase"]
    shown = first.stdout + "".join(each.read_text() for each in (tmp_path / "cache").iterdir())
    assert [secret for secret in (*secrets.values(), "Plain-text-1") if secret in shown] == []

    create(pve, 101, "web2")
    mark = len(pve.requests())
    assert listed(env, file, *args).hosts == first.hosts
    assert len(pve.requests()) == mark
    assert sorted(listed(env, file, *args, "--flush-cache").hosts) == ["web", "web2"]
    assert sorted(listed(env, file, *args, "-e", "stem=web2").hosts) == ["web2"]


def test_a_listing_with_an_offline_node_is_not_reused(pve, source, tmp_path):
    create(pve, 100, "web", "pve2")
    file = source(cache=True, cache_plugin="jsonfile", cache_connection=str(tmp_path / "cache"))
    pve.cluster.set_node_online("pve2", False)
    assert listed(pve.env, file).hosts == {}
    pve.cluster.set_node_online("pve2", True)
    assert list(listed(pve.env, file).hosts) == ["web"]


def test_failures_show_code_cause_and_fix(pve, source):
    first, *others = [
        source("a.yml", filter={"tags": "prod"}),
        source("b.yml", filters={"tag": "prod"}),
        source("c.yml", vaulted={"api_token_secret": "x"}),
        source("d.yml", api_token_secret="{{ lookup('env', 'WRONG') }}"),
        source("e.yml", prefer_address="nearest"),
    ]
    result = listed(pve.env | {"WRONG": "Wrong-secret-1"}, first, *(f"-i{other}" for other in others))
    assert result.hosts == {}
    assert "invalid_option: There is no option filter. Did you mean filters?" in result.stderr
    assert "invalid_option: There is no option filters.tag. Did you mean filters.tags?" in result.stderr
    assert "invalid_option: The value of api_token_secret cannot be worked out" in result.stderr
    assert "api_auth_failed: Proxmox VE rejected the credentials of a token of ansible@pve. Check" in result.stderr
    assert "invalid_option: prefer_address" in result.stderr
    assert "Wrong-secret-1" not in result.stderr


def test_a_play_reaches_a_guest_through_the_bastion_of_the_inventory_file(lab, source):
    cloud_init = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    wanted = {"name": "web", "clone": "debian-13", "description": "{{ 6 * 7 }}", "cloud_init": cloud_init}
    vm(lab, **wanted, state="started", wait_for_address="auto", wait_for_cloud_init=True)
    route = ("PROXMOX_BASTION", "PROXMOX_SSH_CONFIG", "PROXMOX_SSH_PRIVATE_KEY_FILE")
    file = source(
        **{name.removeprefix("PROXMOX_").lower(): lab.env[name] for name in route},
        read_host_keys=True,
        compose={"ansible_user": "proxmox_vm.cloud_init_user", "notes": "proxmox_vm.description"},
    )
    mark = len(lab.logins())
    tasks = [{"raw": "hostname"}, {"debug": {"msg": "{{ notes }} {{ proxmox_vm.description }}"}}]
    run = playbook(without(lab.env, *route), [{"hosts": "all", "gather_facts": False, "tasks": tasks}], inventory=file)
    assert [(each.host, each.status) for each in run.results] == [("web", "changed"), ("web", "ok")], run.output
    assert run.results[0].result["stdout"].strip() == "web"
    assert run.results[1].result["msg"] == "{{ 6 * 7 }} {{ 6 * 7 }}"
    assert [each["host"] for each in lab.logins()[mark:]] == ["bastion", "web"]


def test_a_vm_that_stands_still_is_not_in_the_running_group(pve, source):
    for vmid, state in enumerate(["running", "paused", "io-error"], 100):
        create(pve, vmid, f"vm{vmid}")
        pve.cluster.call("POST", f"/nodes/pve1/qemu/{vmid}/status/start")
        pve.cluster.halt(vmid, state)
    groups = listed(pve.env, source()).groups
    assert {name: hosts for name, hosts in groups.items() if "_status_" in name} == {
        "proxmox_status_running": ["vm100"],
        "proxmox_status_paused": ["vm101"],
        "proxmox_status_io_error": ["vm102"],
    }
