"""A VM's turn in a restart: when its guest is back, and when its spread holds it up."""

import socket

import pytest

from support.modules import in_this_process, vm
from support.rebuilt import DB, create, with_templates
from support.roll import fail, forecast, take_turn

pytestmark = in_this_process


@pytest.fixture
def pve(tmp_path):
    with with_templates(tmp_path) as site:
        yield site


def restart(pve, before):
    vm(pve, name="db", cpu={"cores": 2})
    options = {**DB, "timeout": 1}
    return take_turn(pve, "restart", options, forecast(pve, "restart", options), before=before)


def test_an_agent_that_answered_has_to_answer_again(pve):
    create(pve)
    volume = pve.cluster.state.storages.find("pve2", pve.cluster.state.vms[100].drives()["scsi0"].file)
    assert restart(pve, lambda: setattr(volume, "image", "broken")).failure["code"] == "guest_agent_silent"


def test_a_port_that_answered_has_to_answer_again(pve):
    with socket.create_server(("127.21.15.1", 5985)) as winrm:
        nic = {"slot": "net0", "bridge": "vmbr0", "ip": "127.21.15.1/16"}
        create(pve, ostype="win11", agent=False, nics=[nic])
        assert restart(pve, winrm.close).failure["code"] == "guest_not_back"


def test_a_member_is_left_alone_while_another_is_unchecked(pve):
    members = [{**DB, "name": name, "spread": "db"} for name in ("db", "db2")]
    for name, node in (("db", "pve1"), ("db2", "pve2")):
        vm(pve, **{**DB, "name": name, "node": node})
        vm(pve, name=name, cpu={"cores": 2})
    first, second = (take_turn(pve, "restart", each, forecast(pve, "restart", each), after=fail) for each in members)
    assert (first.failure["code"], second.failure["code"], second.steps) == ("check_failed", "roll_unfinished", [])
    assert [forecast(pve, "restart", each)["unfinished"] for each in members] == ["restart", None]


def test_a_member_that_nothing_shows_to_be_back_is_not_restarted(pve):
    create(pve, agent=False)
    vm(pve, name="db", cpu={"cores": 2})
    options = {**DB, "spread": "db"}
    assert (
        take_turn(pve, "restart", options, forecast(pve, "restart", options)).failure["code"] == "guest_not_observable"
    )
    assert take_turn(pve, "restart", DB, forecast(pve, "restart", DB)).steps[:2] == ["shut down", "start"]


def test_a_member_is_left_alone_while_the_others_cannot_be_read(pve):
    vm(pve, **{**DB, "name": "db2", "node": "pve3", "vmid": 101})
    create(pve)
    vm(pve, name="db", cpu={"cores": 2})
    member = {**DB, "spread": "db", "spread_peers": ["db2"]}
    entry = forecast(pve, "restart", member)
    pve.cluster.inject("GET", "101/config", status=500, message="no")
    pve.cluster.inject("PUT", "100/config", status=500, message="no", skip=1)
    assert take_turn(pve, "restart", member, entry).failure["code"] == "api_refused"
    assert "tentative=1" in pve.cluster.state.vms[100].config["description"]
    pve.cluster.set_node_online("pve3", False)
    job = take_turn(pve, "restart", member, entry)
    assert (job.failure["code"], job.steps) == ("roll_unfinished", [])
