"""The snippet module against real SSH servers."""

import hashlib

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.drawbridge.proxmox.plugins.module_utils._snippet.info import SNIPPET_INFO
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snippet.module import SNIPPET
from support.ansible import playbook, task
from support.modules import call, vm

VENDOR = "#cloud-config\npackages: [vim]\n"


def snippet(lab, **options):
    return call(SNIPPET, lab.env, **options)


def files(lab):
    return sorted(str(path.relative_to(lab.dir)) for path in lab.dir.glob("**/snippets/*"))


def test_a_snippet_is_written_once_privately_and_replaced_atomically(lab):
    options = {"name": "vendor.yaml", "content": VENDOR, "node": "pve2"}
    assert snippet(lab, **options, check=True)["changed"]
    assert files(lab) == []
    first = snippet(lab, **options)
    file = lab.dir / "nodes/pve2/snippets/vendor.yaml"
    written = file.stat()
    assert (first["volid"], file.read_text(), written.st_mode & 0o777) == ("local:snippets/vendor.yaml", VENDOR, 0o600)
    assert not snippet(lab, **options)["changed"]
    assert file.stat().st_mtime_ns == written.st_mtime_ns

    with file.open() as reader:
        assert snippet(lab, **{**options, "content": "new\n"}, diff_content=True)["diff"][0]["after"] == "new\n"
        assert (reader.read(), file.read_text()) == (VENDOR, "new\n")
    assert files(lab) == ["nodes/pve2/snippets/vendor.yaml"]
    assert snippet(lab, **{**options, "content": "new\n"}, mode="0755")["changed"]
    assert file.stat().st_mode & 0o777 == 0o755


def test_without_a_node_local_storage_gets_it_everywhere_and_shared_storage_once(lab):
    two = [{"name": "a.yaml", "content": "a"}, {"name": "b.yaml", "content": "b"}]
    assert snippet(lab, files=two, storage="shared")["nodes"] == ["pve1"]
    assert snippet(lab, files=two)["nodes"] == ["pve1", "pve2", "pve3"]
    assert len(files(lab)) == 8
    assert snippet(lab, files=two, state="absent")["changed"]
    assert files(lab) == ["shared/snippets/a.yaml", "shared/snippets/b.yaml"]
    assert not snippet(lab, files=two, state="absent")["changed"]


def test_a_snippet_that_a_vm_needs_is_removed_only_by_force(lab):
    volid = snippet(lab, name="vendor.yaml", content=VENDOR)["volid"]
    vm(lab, name="web01", clone="debian-13", node="pve3", config={"cicustom": f"vendor={volid}"})
    refused = snippet(lab, name="vendor.yaml", state="absent")
    assert (refused["code"], len(files(lab))) == ("snippet_in_use", 3)
    assert snippet(lab, name="vendor.yaml", state="absent", force=True)["changed"]
    assert files(lab) == []


def test_snippet_info_lists_files_and_the_vms_that_need_them(lab):
    volid = snippet(lab, name="vendor.yaml", content=VENDOR, node="pve2")["volid"]
    snippet(lab, name="hook.sh", content="true", node="pve3", mode="0755")
    vmid = vm(lab, name="web01", clone="debian-13", node="pve2", config={"cicustom": f"vendor={volid}"})["vmid"]
    (lab.dir / "nodes/pve1/snippets/.hidden").touch()
    (lab.dir / "nodes/pve1/snippets/directory").mkdir()

    result = task(lab.env, "snippet_info")

    assert (result["changed"], [each["name"] for each in result["snippets"]]) == (False, ["vendor.yaml", "hook.sh"])
    assert result["snippets"][0] == {
        "name": "vendor.yaml",
        "volid": volid,
        "node": "pve2",
        "path": f"{lab.cluster.call('GET', '/storage/local')['path']}/snippets/vendor.yaml",
        "size": len(VENDOR),
        "mode": "0600",
        "sha256": hashlib.sha256(VENDOR.encode()).hexdigest(),
        "used_by": [vmid],
    }
    (hook,) = call(SNIPPET_INFO, lab.env, name="*.sh", content=True)["snippets"]
    assert (hook["content"], hook["mode"], hook["used_by"]) == ("true", "0755", [])
    assert call(SNIPPET_INFO, lab.env, storage="shared")["snippets"] == []


def test_a_diff_shows_that_a_file_changes_and_neither_its_old_nor_its_new_text(lab):
    options = {"name": "u.yaml", "node": "pve1"}
    results = [
        snippet(lab, **options, content="runcmd: [join --token hunter2]"),
        snippet(lab, **options, content="runcmd: [get a://u:hunter3@h/]"),
        snippet(lab, **options, content="runcmd: [get a://u:hunter3@h/]", mode="0644"),
        snippet(lab, **options, state="absent"),
    ]
    assert [(each["diff"][0]["before"], each["diff"][0]["after"]) for each in results] == [
        ("", "(content, 30 bytes)\n"),
        ("(content, 30 bytes)\n", "(other content, 30 bytes)\n"),
        ("(mode 0600)\n(content, 30 bytes)\n", "(mode 0644)\n(content, 30 bytes)\n"),
        ("(content, 30 bytes)\n", ""),
    ]
    assert "hunter" not in repr(results)


def test_a_vault_file_stays_out_of_a_diff_that_shows_content(lab, tmp_path):
    (tmp_path / "key").write_text("vault key")
    (tmp_path / "u.yaml").write_bytes(VaultLib().encrypt("hunter2", VaultSecret(b"vault key")))
    step = {
        "drawbridge.proxmox.snippet": {
            "name": "u.yaml",
            "src": str(tmp_path / "u.yaml"),
            "node": "pve1",
            "diff_content": True,
        }
    }
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": [step]}]
    done = playbook(lab.env, plays, "--diff", "-vvv", "--vault-password-file", tmp_path / "key")
    assert ((lab.dir / "nodes/pve1/snippets/u.yaml").read_text(), "hunter2" in done.output) == ("hunter2", False)


def test_a_snippet_is_kept_for_a_snapshot_and_for_a_vm_on_an_offline_node(lab):
    task = {"name": "vendor.yaml", "storage": "shared"}
    volid = snippet(lab, **task, content=VENDOR)["volid"]
    vm(lab, name="web01", clone="debian-13", node="pve3", config={"cicustom": f"vendor={volid}"})
    lab.cluster.call("POST", "/nodes/pve3/qemu/100/snapshot", snapname="before")
    vm(lab, name="web01", unset=["cicustom"])
    assert snippet(lab, **task, state="absent")["code"] == "snippet_in_use"
    lab.cluster.set_node_online("pve3", False)
    assert snippet(lab, **task, state="absent")["code"] == "node_offline"
    assert files(lab) == ["shared/snippets/vendor.yaml"]


def test_an_address_given_for_a_node_is_the_only_one_tried(lab):
    result = snippet(lab, name="a.yaml", content="a", node="pve2", node_addresses={"pve2": "127.20.0.99"})
    assert result["code"] == "node_ssh_unreachable"
    assert "127.20.0.99 (node_addresses)" in result["cause"]
    assert files(lab) == []


def test_a_token_that_may_not_read_the_cluster_status_reaches_a_node_by_its_interfaces(lab):
    token, secret = lab.cluster.add_token(["Datastore.Audit", "SDN.Use"])
    result = snippet(lab, name="a.yaml", content="a", node="pve3", api_token_id=token, api_token_secret=secret)
    assert files(lab) == ["nodes/pve3/snippets/a.yaml"], result


@pytest.mark.parametrize(
    ("options", "code", "hint"),
    [
        ({"name": "/snippets/snippets/a.yaml"}, "invalid_option", "Use a.yaml."),
        ({"name": "$(reboot) x"}, "invalid_option", "__reboot__x"),
        ({"name": "-rf"}, "invalid_option", "Use rf."),
        ({"name": "a'b\".yaml"}, "invalid_option", "Use a_b_.yaml."),
        ({"name": ".."}, "invalid_option", "Use"),
        ({"content": None}, "invalid_option", "exactly one"),
        ({"mode": 500}, "invalid_option", "'0644'"),
        ({"mode": 644}, "invalid_option", "'0644'"),
        ({"content": "x" * (1024**2 + 1)}, "snippet_too_large", "download"),
        ({"storage": "nas"}, "storage_not_found", "local, shared"),
        ({"storage": "local-lvm"}, "storage_content_disabled", "pvesm set local-lvm"),
        ({"node": "pve7"}, "node_not_found", "pve1"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_before_any_node_is_dialled(shared_lab, options, code, hint):
    result = snippet(shared_lab, **{"name": "a.yaml", "content": "a", **options})
    assert (result["code"], result["changed"]) == (code, False)
    assert hint in result["fix"]
    assert {login["host"] for login in shared_lab.logins()} <= {"bastion"}
