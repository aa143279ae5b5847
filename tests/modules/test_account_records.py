"""The record of a VM's computer account, and what the cluster can say of the other VMs that claim one."""

from dataclasses import replace

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.account import AccountRecord
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.lookup import Lookup
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.ledger import Ledger
from support.forks import cluster_of, confine_to_pool
from support.modules import config_of, vm

RECORD = AccountRecord("corp.example.com", "app01", "S-1-5-21-7-8-9-1105")
WINDOWS = {"clone": "windows-2025", "owner": "prod", "state": "stopped"}


def make(pve, vmid, **options):
    return vm(pve, **{"name": f"vm{vmid}", "vmid": vmid, "node": "pve1", **WINDOWS, **options})


def ledger(pve, vmid):
    cluster = cluster_of(pve)
    return Ledger(cluster, Lookup(cluster, 10).find(None, vmid))


def put(pve, vmid, **config):
    pve.cluster.call("PUT", f"/nodes/pve1/qemu/{vmid}/config", **config)


def destroy(pve, vmid):
    pve.cluster.call("DELETE", f"/nodes/pve1/qemu/{vmid}")


def test_a_record_has_its_documented_form_and_outlives_new_notes(pve):
    made = make(pve, 200, description="Notes")
    assert ledger(pve, 200).record == AccountRecord()
    ledger(pve, 200).write(RECORD)
    own = f"vmid=200 uuid={made['uuid']}"
    source = config_of(pve, {"node": "pve1", "vmid": 9001})["smbios1"].removeprefix("uuid=")
    assert config_of(pve, made)["description"].strip().split("\n\n") == [
        "Notes",
        f"drawbridge.proxmox source: v1 {own} id=9001 identity={source} name=windows-2025",
        f"drawbridge.proxmox account: v1 {own} domain=corp.example.com name=app01 sid={RECORD.sid}",
        f"drawbridge.proxmox: v1 owner=prod {own}",
    ]
    assert not make(pve, 200, description="Notes")["changed"]
    assert make(pve, 200, description="Other notes")["changed"]
    assert ledger(pve, 200).record == RECORD


def test_a_vm_from_before_there_were_records_is_given_none(pve):
    made = make(pve, 200)
    put(pve, 200, description=f"drawbridge.proxmox: v1 owner=prod vmid=200 uuid={made['uuid']}")
    assert not make(pve, 200, adopt=True)["changed"]
    make(pve, 200, description="Notes")
    assert ledger(pve, 200).record is None


def test_only_the_vm_itself_claims_an_account_and_only_until_it_leaves(pve):
    make(pve, 200)
    ledger(pve, 200).write(RECORD)
    pve.cluster.call("POST", "/nodes/pve1/qemu/200/clone", newid=201)
    assert ledger(pve, 201).record == AccountRecord()
    assert (ledger(pve, 200).claimant(RECORD.sid), ledger(pve, 201).claimant(RECORD.sid)) == (None, "vm200 (VM 200)")
    ledger(pve, 200).write(replace(RECORD, left=True))
    assert ledger(pve, 201).claimant(RECORD.sid) is None


def test_a_record_of_a_later_version_is_refused(pve):
    make(pve, 200)
    put(pve, 200, description="drawbridge.proxmox account: v2 vmid=200")
    with pytest.raises(Failure) as raised:
        ledger(pve, 200)
    assert raised.value.code == "mark_too_new"


def test_a_holder_is_gone_once_its_id_is_free_or_another_vms_and_it_is_not_restored(pve):
    made, _asking = make(pve, 200), make(pve, 201)
    holder = ledger(pve, 200).holder()
    assert not ledger(pve, 201).is_gone(holder)
    destroy(pve, 200)
    assert ledger(pve, 201).is_gone(holder)
    assert not ledger(pve, 201).is_gone(replace(holder, cluster="0" * 16))
    make(pve, 200)
    assert ledger(pve, 200).is_gone(holder)
    pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=202, smbios1=f"uuid={made['uuid']}")
    assert not ledger(pve, 200).is_gone(holder)


def test_a_holder_on_an_offline_node_is_not_gone(pve):
    make(pve, 200, node="pve2")
    make(pve, 201)
    holder = ledger(pve, 200).holder()
    pve.cluster.set_node_online("pve2", False)
    assert not ledger(pve, 201).is_gone(holder)


def test_a_holder_that_the_token_may_not_see_is_not_gone(pve):
    make(pve, 200)
    holder = ledger(pve, 200).holder()
    confine_to_pool(pve, "staging")
    make(pve, 201, pool="staging", clone="debian-13")
    assert not ledger(pve, 201).is_gone(holder)
    destroy(pve, 200)
    assert ledger(pve, 201).is_gone(holder)


def test_a_record_is_not_written_to_the_next_vm_of_that_id(pve):
    make(pve, 200)
    stale = ledger(pve, 200)
    destroy(pve, 200)
    before = config_of(pve, newcomer := make(pve, 200))
    with pytest.raises(Failure) as raised:
        stale.write(RECORD)
    assert (raised.value.code, config_of(pve, newcomer)) == ("vm_vanished", before)


def test_a_record_does_not_overwrite_notes_that_change_under_it(pve, monkeypatch):
    made = make(pve, 200)
    cluster = cluster_of(pve)
    writing, request = Ledger(cluster, Lookup(cluster, 10).find(None, 200)), cluster.api.request

    def edit_first(method, *arguments, **params):
        if method == "PUT":
            monkeypatch.undo()
            put(pve, 200, description=f"By hand\n\n{config_of(pve, made)['description']}")
        return request(method, *arguments, **params)

    monkeypatch.setattr(cluster.api, "request", edit_first)
    writing.write(RECORD)
    assert config_of(pve, made)["description"].startswith("By hand")
    assert ledger(pve, 200).record == RECORD
