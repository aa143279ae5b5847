"""Tags that other tools add, and tags that come and go one at a time."""

import pytest

from support.cuts import each_cut
from support.fleet import planned
from support.importing import declarations, imported
from support.modules import both_versions, config_of, in_this_process, vm

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13", "owner": "lab", "vmid": 100, "node": "pve1"}
KEEPING = {**WEB, "keep_other_tags": True}


def tags(pve):
    return config_of(pve, WEB).get("tags")


def add(pve, tag, vmid=100):
    had = config_of(pve, {**WEB, "vmid": vmid}).get("tags", "")
    pve.cluster.call("PUT", f"/nodes/pve1/qemu/{vmid}/config", tags=f"{had};{tag}")


@both_versions
def test_another_tools_tag_stays_and_one_that_we_drop_goes(pve):
    add(pve, "template", vmid=9000)
    vm(pve, **KEEPING, tags=["Prod", "web"], description="Notes")
    add(pve, "backup")
    assert (vm(pve, **KEEPING, tags=["Prod", "web"])["steps"], tags(pve)) == ([], "backup;prod;web")
    [entry] = planned(pve, [{**KEEPING, "tags": ["prod"]}])["plan"]["vms"]
    assert entry["changes"] == [{"key": "tags", "before": "backup;prod;web", "after": "backup;prod"}]
    vm(pve, **KEEPING, tags=["prod"])
    add(pve, "web")
    assert (vm(pve, **KEEPING, tags=["prod"])["steps"], tags(pve)) == ([], "backup;prod;web")

    vm(pve, **WEB, tags=["prod"])
    assert (tags(pve), "tags:" in config_of(pve, WEB)["description"]) == ("prod", False)


@pytest.mark.parametrize(
    ("given", "expected"), [(["+c", "-a"], "b;c"), (["-a", "-b"], None), (["c", "d", "-d", "+e"], "c;e")]
)
def test_a_sign_adds_or_removes_one_tag(pve, given, expected):
    vm(pve, **WEB, tags=["a", "b"])
    vm(pve, **WEB, tags=given)
    assert (tags(pve), vm(pve, **WEB, tags=given)["steps"]) == (expected, [])


def test_an_added_tag_is_not_taken_for_a_declared_one(pve):
    vm(pve, **KEEPING, tags=["prod"])
    vm(pve, **KEEPING, tags=["+hold"])
    vm(pve, **KEEPING, tags=[])
    assert tags(pve) == "hold"


def test_import_leaves_another_tools_tag_to_it(pve, tmp_path):
    vm(pve, **KEEPING, tags=["prod"])
    add(pve, "backup")
    imported(pve, tmp_path / "fleet.yml", provision_owner="lab")
    found = declarations(tmp_path / "fleet.yml")["web01"]
    assert (found["tags"], found["keep_other_tags"]) == (["prod"], True)
    assert [each["action"] for each in planned(pve, [found])["plan"]["vms"]] == ["none"]


def test_a_run_that_is_cut_off_never_loses_track_of_a_tag(pve):
    def set_up():
        vm(pve, **WEB, state="absent")

    add(pve, "template", vmid=9000)
    for _cut in each_cut(set_up, lambda: vm(pve, **KEEPING, tags=["old"])):
        vm(pve, **KEEPING, tags=["new"])
        assert tags(pve) == "new"
