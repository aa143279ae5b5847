"""Which VMs are orphans, and their removal in this process. The playbook and its refusals are in e2e/test_prune.py."""

from types import SimpleNamespace

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.claim import building_note
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.prune.removals import Pruner, Removal
from support.cuts import cut_after, each_cut
from support.fleet import planned
from support.modules import config_of, guests, in_this_process, vm, writes
from support.waiting import until

pytestmark = in_this_process
VM = {"clone": "debian-13", "node": "pve1", "owner": "lab"}
DISKS = [{"slot": "scsi1", "size": 1, "storage": "local-lvm"}]
ISO = {"user_data": {"packages": ["nginx"]}, "delivery": "iso", "storage": "local"}
PRUNER = Pruner(Invocation(), lambda *_arguments: [])


def orphans(site, declared=(), owners=("lab",)):
    result = planned(site, [VM | {"name": name} for name in declared], owners=list(owners))
    assert result["problems"] == []
    return result["plan"]["orphans"]


def previewed(site, found):
    settings = resolve_settings({}, {}, site.env)
    return PRUNER.preview([{"settings": settings, "cluster": None, "owners": ["lab"], "orphans": found}])


def pruned(site, found):
    return PRUNER.remove(previewed(site, found))


def volumes(site):
    places = (f"/nodes/{node}/storage/{name}/content" for node in ("pve1", "pve2") for name in ("local", "local-lvm"))
    return {(place, each["volid"]) for place in places for each in site.cluster.call("GET", place)}


def idle(site):
    until(lambda: not site.cluster.call("GET", "/nodes/pve1/tasks", source="active"))


def test_templates_half_built_ones_and_spares_are_never_orphans(pve):
    vm(pve, **VM, name="gone")
    vm(pve, **VM, name="template", state="template")
    vm(pve, **VM, name="claimed", description=building_note())
    almost = vm(pve, **VM, name="almost")
    marked = config_of(pve, almost)["description"].strip() + " image=0123abcd"
    pve.cluster.call("PUT", f"/nodes/pve1/qemu/{almost['vmid']}/config", description=marked)
    pve.cluster.call("PUT", f"/nodes/pve1/qemu/{vm(pve, **VM, name='born')['vmid']}/config", lock="create")
    vm(pve, **VM | {"owner": "drawbridge/spares"}, name="spare")
    assert [each["name"] for each in orphans(pve, owners=["lab", "drawbridge/spares"])] == ["gone"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"name": "back", "rename": True}, "vmid_taken"),
        ({"owner": "other", "adopt": True}, "vm_not_owned"),
        ({"config": {"smbios1": "uuid=11111111-2222-3333-4444-555555555555"}}, "vm_uuid_mismatch"),
    ],
)
def test_an_orphan_that_is_no_longer_the_one_that_was_listed_stays_and_the_others_go(pve, change, code):
    for name in ("first", "second"):
        vm(pve, **VM, name=name)
    previews = previewed(pve, orphans(pve))
    vm(pve, vmid=100, **change)
    assert [each.failure and each.failure.code for each in PRUNER.remove(previews)] == [code, None, None]
    assert [int(each["vmid"]) for each in guests(pve)] == [100]


def test_a_prune_that_is_cut_at_any_request_is_finished_by_the_next(pve):
    vm(pve, **VM, name="kept", disks=DISKS, cloud_init=ISO)
    before, only_files, now = volumes(pve), 0, SimpleNamespace(untouched=False)

    def set_up():
        if not now.untouched:
            made = vm(pve, **VM, name="gone", vmid=200, disks=DISKS, cloud_init=ISO, state="started", agent=False)
            now.found = [{**{key: made[key] for key in ("name", "vmid", "uuid", "node")}, "owner": "lab"}]
        now.mark = len(pve.requests())

    def remove(found):
        settings = resolve_settings({}, {}, pve.env)
        return PRUNER.remove([Removal("lab", each, settings) for each in (*found, None)])

    for cut in each_cut(set_up, lambda: remove(now.found)):
        now.untouched = not writes(pve, now.mark)
        if now.untouched:
            continue
        idle(pve)
        left = now.found if len(guests(pve)) > 1 else []
        only_files += not left and volumes(pve) != before
        assert [each.failure for each in remove(left) if each.failure] == [], cut
        assert ([each["name"] for each in guests(pve)], volumes(pve)) == (["kept"], before), cut
    assert only_files > 1


def test_the_files_of_another_owners_cut_off_removal_are_left_to_that_owner(pve):
    theirs = VM | {"name": "web01", "owner": "other", "cloud_init": ISO}
    before = volumes(pve)
    for requests in range(3, 200, 3):
        vm(pve, **theirs)
        cut_after(requests, lambda: vm(pve, **theirs, state="absent"))
        idle(pve)
        if not guests(pve):
            break
    left = volumes(pve)
    assert left > before
    assert not any(each.changed for each in pruned(pve, []))
    assert not vm(pve, **theirs | {"owner": "lab"}, state="absent")["changed"]
    vm(pve, **theirs, state="absent")
    assert volumes(pve) == before


def test_an_orphan_takes_along_a_seed_that_was_never_attached(pve):
    before = volumes(pve)
    vm(pve, **VM, name="gone", cloud_init=ISO)
    [slot] = [key for key, value in config_of(pve, {"node": "pve1", "vmid": 100}).items() if ":iso/" in str(value)]
    pve.cluster.call("PUT", "/nodes/pve1/qemu/100/config", delete=slot)
    pruned(pve, orphans(pve))
    assert volumes(pve) == before
