"""What a run costs Proxmox, and that the answers which its hosts share never mislead one."""

import re
from collections import Counter

import pytest

from support.ansible import playbook
from support.modules import guests, requests_since, vm, writes

UP = "drawbridge.proxmox.up"


def fleet(count, **options):
    hosts = {f"web{number:02}": {} for number in range(count)}
    return {
        "all": {"hosts": hosts, "vars": {"provision_owner": "lab", "provision_vm": {"clone": "debian-13", **options}}}
    }


def on_localhost(*tasks):
    return [{"hosts": "localhost", "gather_facts": False, "tasks": list(tasks)}]


def add_pools(lab):
    for pool in ("blue", "green"):
        lab.cluster.call("POST", "/pools", poolid=pool)
    lab.env["PROXMOX_TOKEN_ID"], lab.env["PROXMOX_TOKEN_SECRET"] = lab.cluster.add_root_token()


@pytest.mark.parametrize("delivery", ["snippet", "iso"])
def test_an_unchanged_vm_costs_four_requests_and_each_hop_one_login(lab, delivery):
    inventory = fleet(8, node="pve2", cloud_init={"user_data": {"packages": ["nginx"]}, "delivery": delivery})
    assert playbook(lab.env, UP, "-f", "8", inventory=inventory).rc == 0
    lab.cluster.refresh_stats()
    costs = []
    for limit in ("web00,web01", "all"):
        mark, logins = len(lab.requests()), len(lab.logins())
        run = playbook(lab.env, UP, "-f", "8", "--limit", limit, inventory=inventory)
        assert (run.rc, writes(lab, mark)) == (0, []), run.output
        assert max(Counter(login["host"] for login in lab.logins()[logins:]).values()) == 1
        costs.append(requests_since(lab, mark))
    assert costs[1] - costs[0] <= 4 * 6


def test_a_vm_that_changed_since_the_shared_listing_is_read_as_it_is(lab):
    add_pools(lab)
    vm(lab, name="old", clone="debian-13", pool="blue", state="started", wait_for_address="auto")
    lab.cluster.refresh_stats()
    items = [
        ({"name": "new"}, True),
        ({"name": "new"}, False),
        ({"name": "old", "pool": "green"}, True),
        ({"name": "old", "pool": "blue"}, True),
        ({"name": "old", "state": "stopped"}, True),
        ({"name": "old", "state": "started", "wait_for_address": "auto"}, True),
        ({"name": "old", "state": "absent", "force_stop": True}, True),
        ({"name": "old"}, True),
    ]
    task = {"drawbridge.proxmox.vm": "{{ item }}", "loop": [item for item, _changes in items]}
    run = playbook(lab.env, on_localhost(task))
    assert run.rc == 0, run.output
    assert [each["changed"] for each in run.results[-1].result["results"]] == [changes for _item, changes in items]
    assert sorted(each["name"] for each in guests(lab)) == ["new", "old"]


def test_two_clusters_in_one_task_share_nothing(start_lab):
    labs = [start_lab(direct=True), start_lab(direct=True)]
    for lab, pool in zip(labs, ["blue", "green"], strict=True):
        add_pools(lab)
        vm(lab, name="web01", pool=pool)
        lab.cluster.refresh_stats()
    names = {"api_port": "PROXMOX_PORT", "ca_path": "PROXMOX_CA_PATH", "api_token_secret": "PROXMOX_TOKEN_SECRET"}
    options = {"name": "web01", "pool": "blue", **{name: f"{{{{ item.{key} }}}}" for name, key in names.items()}}
    run = playbook(labs[0].env, on_localhost({"drawbridge.proxmox.vm": options, "loop": [lab.env for lab in labs]}))
    assert [each["changed"] for each in run.results[-1].result["results"]] == [False, True], run.output


def test_silent_agents_never_hold_all_three_workers_of_a_node(lab):
    for number in range(6):
        vm(
            lab,
            name=f"web{number:02}",
            node="pve1",
            agent=True,
            nics=[{"slot": "net0", "bridge": "vmbr0"}],
            state="started",
        )
    lab.cluster.set_timing(agent_ping=1)
    task = {"drawbridge.proxmox.vm": {"name": "{{ inventory_hostname }}"}, "delegate_to": "localhost"}
    plays = [{"hosts": "all", "gather_facts": False, "tasks": [task]}]
    assert playbook(lab.env, plays, "-f", "6", inventory=fleet(6)).rc == 0
    assert lab.cluster.most_agent_calls_at_once() == 2


def test_a_long_task_is_polled_ever_more_slowly_and_says_what_it_waits_for(lab):
    lab.cluster.set_timing(qmclone=8)
    clone = {"name": "web01", "clone": "debian-13", "full_clone": True}
    run = playbook(lab.env, on_localhost({"drawbridge.proxmox.vm": clone}))
    said = r"\[localhost\] web01: Waiting for the clone of VM 9000 on pve1: scsi0 [1-9]\d% of \d+\.0 GiB \(\d+ s\)"
    assert re.search(said, run.output), run.output
    assert sum(each["path"].endswith("/log") for each in lab.requests()) == 1
    assert sum("qmclone" in each["path"] for each in lab.requests()) < 20
