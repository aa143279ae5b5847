"""examples/windows-domain, by its README: from Windows' ISO to a forest, and members with a data disk."""

import yaml

from support.examples import Example
from support.modules import writes
from support.volumes import by_hand, volumes
from support.windows_template import answer_isos, put_iso


def test_an_iso_becomes_a_forest_and_members_and_a_rerun_changes_nothing(start_lab, tmp_path):
    lab = start_lab(windows=True)
    put_iso(lab.dir, "windows-server-2025.iso")
    put_iso(lab.dir, "virtio-win.iso")
    example = Example("windows-domain", lab, tmp_path)

    planned = example.follow("drawbridge.proxmox.plan")
    assert writes(lab) == []

    first = example.follow("site.yml -e plan_digest=", "-vvv", "--diff")
    assert "[template win-2025] booting from the ISO" in first.output
    assert volumes(lab, "files01") == {"C": ("NTFS", "", 80), "D": ("NTFS", "Data", 200), "Z": "CD"}
    assert [by_hand(lab, member, "Test-ComputerSecureChannel") for member in ("app01", "files01")] == ["True"] * 2
    assert [each.result["ping"] for each in first.results if each.task == "Log in over WinRM"] == ["pong"] * 2
    passwords = yaml.safe_load(example.shell("ansible-vault view group_vars/all/vault.yml")).values()
    assert [each in planned.output + first.output for each in passwords] == [False] * 3
    assert answer_isos(lab.dir) == []

    since = len(lab.requests())
    again = example.follow("site.yml")
    assert [each.task for each in again.results if each.status == "changed"] == []
    assert [each for each in writes(lab, since) if "/agent/" not in each] == []
    assert example.is_finished()
