"""A domain member's rebuild, with its data disks and its way back, against real Samba."""

import json

from support.domain import WHOAMI, accounts, run
from support.fleet import UP, failures, inventory
from support.volumes import by_hand, volumes
from support.winrm import PASSWORD

LABEL = 'it\'s "$x" `Grüße [*]'
VOLUMES = {"C": ("NTFS", "", 80), "D": ("ReFS", "", 5), "E": ("NTFS", LABEL, 10), "Z": "CD"}


def test_a_member_is_joined_again_and_its_old_system_gets_its_trust_back(windows_lab, tmp_path):
    lab, checks = windows_lab, tmp_path / "checks.yml"
    lab.cluster.add_template("windows-2025-ready")
    # Only the first system that is checked in a run fails, which is the new one.
    refuse = {"ansible.builtin.fail": {}, "when": "refuse is defined and seen | length == 1"}
    count = {"ansible.builtin.set_fact": {"seen": "{{ seen | default([]) + [1] }}"}}
    checks.write_text(json.dumps([WHOAMI, count, refuse]))
    options = {"clone": "windows-2025-ready", "nics": [{"slot": "net0", "ip": "127.20.0.120/16"}]}
    options["cloud_init"] = {"dns_servers": [lab.env["LAB_DC_ADDRESS"]]}
    options["disks"] = [{"slot": "scsi0", "size": 80}, {"slot": "scsi1", "size": 10}, {"slot": "sata0", "size": 5}]
    variables = {"windows_bootstrap_admin_password": PASSWORD, "domain_join_domain": lab.env["LAB_DOMAIN"]}
    # A new system has the SATA disk online at once, and gives it E: as the first letter behind the CD drive's.
    variables["windows_bootstrap_disks"] = [
        {"slot": "scsi1", "letter": "E", "label": LABEL},
        {"slot": "sata0", "letter": "D", "file_system": "refs"},
    ]
    fleet = inventory({"app01": {}}, provision_vm=options, roll_after=str(checks), **variables)
    assert run(lab, UP, fleet).rc == 0
    first = accounts(lab)["app01"]
    by_hand(lab, "app01", "Put drawbridge-scsi1 1GB ledger; Put drawbridge-sata0 1GB logs")

    def rebuild(*args):
        done = run(lab, "drawbridge.proxmox.rebuild", fleet, "-e", "confirm=true rebuild_hosts=app01", *args)
        return done, [
            step for each in done.results if "planned" in each.result for step in each.result["summary"]["steps"]
        ]

    failed, steps = rebuild("-e", "refuse=yes")
    assert "has its old disks again, and has passed its checks" in failures(failed)[-1]["cause"], failures(failed)
    assert "join corp.example.com as app01" in steps and "trust" in steps[-1], steps
    assert accounts(lab)["app01"]["description"] == first["description"]
    done, steps = rebuild()
    assert (done.rc, steps[-1]) == (0, "join corp.example.com as app01"), failures(done)
    now = accounts(lab)["app01"]
    assert now["objectSid"] == first["objectSid"] and now["description"] != first["description"]
    assert volumes(lab, "app01") == VOLUMES
    assert by_hand(lab, "app01", "Peek drawbridge-scsi1 1GB; Peek drawbridge-sata0 1GB").split() == ["ledger", "logs"]
    again = run(lab, UP, fleet)
    assert (again.rc, again.stats["app01"]["changed"]) == (0, 0), failures(again)
