"""What a task makes of a guest's boot: cloud-init's outcome, and whose host key is trusted."""

import threading

import pytest

from support.modules import config_of, guests, in_this_process, vm, vm_failure, writes

WEB = {"name": "web01", "clone": "debian-13", "node": "pve1", "owner": "lab"}
UP = {**WEB, "state": "started", "wait_for_address": "auto", "wait_for_cloud_init": True}
AT_50 = {"nics": [{"slot": "net0", "ip": "127.20.0.50/16"}]}
BROKEN_JINJA = "## template: jinja\n#cloud-config\nruncmd: [s3cret {{ ]\n"
DISABLED = "Agent error: Command guest-file-open has been disabled"


@pytest.fixture
def lab(shared_lab):
    shared_lab.cluster.set_timing(agent_ping=0.01, task=0)
    yield shared_lab
    for guest in guests(shared_lab):
        vm(shared_lab, vmid=guest["vmid"], state="absent")


def with_broken_user_data(lab):
    (lab.dir / "nodes/pve1/snippets/broken.yaml").write_text("#cloud-config\nkey: [\n")
    return {**UP, "config": {"cicustom": "user=local:snippets/broken.yaml"}}


def served_key(lab, address):
    return " ".join(lab.run_inside(["ssh-keyscan", "-t", "ed25519", address]).stdout.split()[1:3])


def refuse_reads(lab, status, message, **when):
    lab.cluster.inject("GET", "agent/file-read", status=status, message=message, **when)


def test_a_failed_provisioning_stays_a_failure_until_the_guest_is_provisioned_afresh(lab):
    task = with_broken_user_data(lab)
    assert vm_failure(lab, **task)["code"] == "cloud_init_failed"
    (guest,) = guests(lab)
    lab.cluster.set_uptime(guest["vmid"], 3600)
    lab.cluster.refresh_stats()
    later = vm_failure(lab, **task)
    assert (later["code"], later["changed"]) == ("cloud_init_failed", False)
    # The guest itself has forgotten.
    assert "an earlier run" in vm_failure(lab, **{**task, "state": "restarted"}, description="Ours")["cause"]
    assert vm_failure(lab, **task, check=True)["code"] == "cloud_init_failed"

    mended = vm(lab, **{**UP, "state": "restarted"}, unset=["cicustom"], cloud_init={"reprovision": "2"})
    assert mended["steps"][-1] == "unset cloud-init record"
    assert "boot:" not in config_of(lab, mended)["description"]


def test_an_accepted_failure_passes_until_another_provisioning_fails(lab):
    task = with_broken_user_data(lab)
    assert "accept_cloud_init_failure=true" in vm_failure(lab, **task)["fix"]
    vm(lab, vmid=guests(lab)[0]["vmid"], wait_for_cloud_init=True, accept_cloud_init_failure=True)
    later = vm(lab, **task)
    assert not later["changed"] and "has been accepted" in later["warnings"][0]
    again = vm_failure(lab, **{**task, "state": "restarted"}, cloud_init={"reprovision": "2"})
    assert again["code"] == "cloud_init_failed"


def test_user_data_that_cloud_init_drops_is_a_failure_and_is_not_quoted(lab):
    dropped = vm_failure(lab, **UP, cloud_init={"user_data": BROKEN_JINJA, "delivery": "iso"})
    assert (dropped["code"], "Ignoring jinja template" in dropped["cause"]) == ("cloud_init_failed", True)
    assert "s3cret" not in str(dropped)


def test_a_boot_that_ends_between_two_reads_keeps_its_warnings(lab):
    vm(lab, **{**UP, "wait_for_cloud_init": False}, cloud_init={"user_data": BROKEN_JINJA, "delivery": "iso"})
    refuse_reads(lab, 500, "Agent error: failed to open file: No such file or directory")
    assert vm_failure(lab, **UP)["code"] == "cloud_init_failed"


def test_a_guest_that_cloud_init_passed_over_is_not_ready(lab):
    # The lab's guests, like many images, have only the source NoCloud.
    task = {**UP, "config": {"citype": "configdrive2"}}
    assert vm_failure(lab, **task)["code"] == "cloud_init_skipped"
    assert vm_failure(lab, **task)["code"] == "cloud_init_failed"


def test_the_reboot_that_user_data_asks_for_is_waited_for(lab):
    result = vm(lab, **UP, cloud_init={"user_data": {"power_state": {"mode": "reboot"}}, "delivery": "iso"})

    def read(file):
        return lab.cluster.call("GET", f"/nodes/pve1/qemu/{result['vmid']}/agent/file-read", file=file)["content"]

    booted, provisioned = (read(file).split()[1] for file in ("/proc/stat", "/var/lib/cloud/instance/sem/consume_data"))
    assert float(booted) > float(provisioned)
    assert result["warnings"] == []


@in_this_process
def test_a_vm_that_stops_while_it_is_waited_for_is_not_taken_for_a_silent_one(lab):
    blank = {"name": "blank", "node": "pve1", "nics": [{"slot": "net0", "bridge": "vmbr0"}], "state": "started"}
    stop = threading.Timer(1, lab.cluster.call, ("POST", f"/nodes/pve1/qemu/{vm(lab, **blank)['vmid']}/status/stop"))
    stop.start()
    assert vm_failure(lab, **blank, wait_for_address="auto", timeout=3)["code"] == "vm_not_running"


@in_this_process
def test_a_vm_that_is_removed_while_it_is_waited_for_is_said_to_be_gone(lab):
    blank = {"name": "blank", "node": "pve1", "nics": [{"slot": "net0", "bridge": "vmbr0"}], "state": "started"}
    vm(lab, **blank)
    removal = threading.Timer(1, vm, (lab,), {"name": "blank", "state": "absent"})
    removal.start()
    assert vm_failure(lab, **blank, wait_for_address="auto", timeout=30)["code"] == "vm_vanished"
    removal.join()


def test_only_a_forbidden_read_gives_up_the_pin(lab):
    key = served_key(lab, vm(lab, **UP)["addresses"][0])
    passing = [(595, "Connection refused"), (500, f"{DISABLED}: the agent is in frozen state")]
    for status, message in [*passing, (500, "QEMU guest agent is not running")]:
        for skip in (0, 1):
            refuse_reads(lab, status, message, skip=skip)
            result = vm(lab, **UP)
            assert (result["host_keys"], result["host_key_trust"], result["warnings"]) == ([key], "agent", []), message
    refuse_reads(lab, 500, "something else")
    assert vm_failure(lab, **UP)["code"] == "api_refused"
    for status, message in [(403, "Permission check failed (/vms/100, VM.GuestAgent.FileRead)"), (500, DISABLED)]:
        refuse_reads(lab, status, message)
        result = vm(lab, **UP)
        assert (result["host_keys"], result["host_key_trust"]) == ([], "first_use")


@pytest.fixture
def stranger(lab):
    """It takes its address from custom data, so no config of the cluster shows it."""
    network = {"version": 2, "ethernets": {"eth0": {"addresses": ["127.20.0.50/16"]}}}
    return vm(lab, **{**UP, "name": "db01"}, cloud_init={"network_data": network, "delivery": "iso"})


def test_a_guest_without_an_agent_is_not_started_where_another_machine_answers(lab, stranger):
    mark = len(lab.requests())
    assert vm_failure(lab, **UP, **AT_50, agent=False)["code"] == "address_in_use"
    assert writes(lab, mark) == []
    vm(lab, name="db01", state="stopped")
    for state in ("started", "restarted"):
        assert vm(lab, **{**UP, "state": state}, **AT_50, agent=False)["host_key_trust"] == "first_use"


def test_a_key_that_answered_before_the_start_is_not_trusted_in_any_later_run(lab, stranger):
    for _run in range(2):
        refuse_reads(lab, 500, DISABLED)
        assert vm_failure(lab, **UP, **AT_50)["code"] == "address_in_use"
    assert vm(lab, **UP, **AT_50)["host_keys"] not in ([], stranger["host_keys"])

    vm(lab, name="db01", state="absent")
    refuse_reads(lab, 500, DISABLED)
    alone = vm(lab, **{**UP, "state": "restarted"}, **AT_50)
    assert (alone["host_key_trust"], alone["steps"][-1]) == ("first_use", "unset address record")
