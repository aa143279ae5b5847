"""The playbook import, and what a new user runs after it."""

from lab.pve import standalone
from support.ansible import playbook
from support.fleet import UP, by_name, inventory, plan
from support.importing import IMPORT, declarations, imported, put
from support.modules import config_of, guests, vm, writes

ADOPT = ("-e", "provision_adopt=true")
NOTES = "Runs {{ app }}\n\n  {% for"


def test_import_plan_adopt_plan(tmp_path):
    file = tmp_path / "fleet.yml"
    with standalone(tmp_path, 8) as pve:
        pve.cluster.set_timing(task=0, fork=0, agent_ping=0)
        shared = {"memory": 2048, "ostype": "l26", "net0": "virtio,bridge=vmbr0"}
        put(pve, 100, name="localhost", running=True, agent=1, description=NOTES, cipassword="s3cr3t", **shared)
        put(pve, 101, "pve2", name="123", scsi0="gone:vm-101-disk-0,size=528K", args="s3cr3t", **shared)
        put(pve, 102, running=True, **shared | {"ostype": "win11"})
        before = [config_of(pve, each) | {"status": each["status"]} for each in guests(pve)]

        run = playbook(pve.env, IMPORT, "-e", f"import_file={file}", "-e", "provision_owner=prod", "-vvv")
        assert (run.rc, run.stats["localhost"]["changed"], writes(pve)) == (0, 1, []), run.output
        assert run.results[-1].result["ansible_stats"]["data"]["drawbridge_import"]["inventory"] == file.read_text()
        assert "s3cr3t" not in run.output and pve.env["PROXMOX_TOKEN_SECRET"] not in run.output

        run, document = plan(pve, file, tmp_path, *ADOPT)
        assert [(each["action"], each["changes"]) for each in document["vms"]] == [("adopt", [])] * 3, run.output
        run = playbook(pve.env, UP, *ADOPT, inventory=file)
        assert (run.rc, len(writes(pve))) == (0, 3), run.output
        run, document = plan(pve, file, tmp_path)
        assert (run.rc, document["drift"], by_name(document)["123"]["vmid"]) == (0, False, 101), run.output
        after = [config_of(pve, each) | {"status": each["status"]} for each in guests(pve)]
        ignored = {"digest": None, "description": None}
        assert [each | ignored for each in after] == [each | ignored for each in before]
        assert after[0]["description"].startswith(NOTES)

        other = inventory(
            {"localhost": {"ansible_connection": "ssh"}, "web": {}},
            provision_owner="prod",
            provision_spread="{{ rack }}",
        )
        run = playbook(pve.env, IMPORT, "-e", f"import_file={tmp_path / 'dry.yml'}", "--check", inventory=other)
        assert (run.rc, run.stats["localhost"]["changed"], list(tmp_path.glob("dry*"))) == (0, 0, []), run.output
        assert file.read_text() in run.output


def test_only_a_guest_that_is_ready_is_waited_for(start_lab, tmp_path):
    lab = start_lab(direct=True)
    lab.cluster.set_timing(agent_ping=0)
    for number, name in enumerate(["ready", "no-agent"], start=10):
        nics = [{"slot": "net0", "ip": f"127.20.0.{number}/16"}]
        options = {"agent": name == "ready", "wait_for_cloud_init": name == "ready", "check_address": False}
        vm(lab, name=name, clone="debian-13", nics=nics, state="started", **options)
    vm(lab, name="silent", agent=True, nics=[{"slot": "net0", "bridge": "vmbr0"}], state="started")
    imported(lab, tmp_path / "fleet.yml")
    waits = {name: "wait_for_address" in each for name, each in declarations(tmp_path / "fleet.yml").items()}
    assert waits == {"ready": True, "no-agent": False, "silent": False}
