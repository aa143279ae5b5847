"""up and down where a new VM would be the twin of a running guest."""

from support.ansible import playbook
from support.forks import confine_to_pool
from support.modules import guests, vm, vm_failure, writes

UP, DOWN = "drawbridge.proxmox.up", "drawbridge.proxmox.down"
TAKEN, FREE = "127.20.0.50/16", "127.20.0.51/16"
WITHOUT_PREFLIGHT = ("-e", '{"preflight_enabled": false}')


def declared(ip, **options):
    return {"clone": "debian-13", "nics": [{"slot": "net0", "ip": ip}], **options}


def fleet(**vms):
    hosts = {name: {"provision_vm": options} for name, options in vms.items()}
    return {"all": {"hosts": hosts, "vars": {"provision_owner": "lab"}}}


def bring_up(lab, name, options):
    return vm(lab, name=name, owner="lab", state="started", wait_for_cloud_init=True, **options)


def codes(run):
    return [each.result["code"] for each in run.results if each.status == "failed"]


def test_a_limited_run_is_refused_the_address_of_a_host_that_it_leaves_out(lab):
    bring_up(lab, "db01", declared(TAKEN))
    mark, inventory = len(lab.requests()), fleet(db01=declared(TAKEN), new01=declared(TAKEN, agent=False))
    for more in ((), WITHOUT_PREFLIGHT):
        run = playbook(lab.env, UP, "--limit", "new01", *more, inventory=inventory)
        assert (codes(run), writes(lab, mark)) == (["duplicate_address"], []), run.output

    successor = fleet(new01=declared(TAKEN, state="present"), db01=declared(TAKEN, state="stopped"))
    run = playbook(lab.env, UP, "-f", "1", inventory=successor)
    assert run.rc == 0, run.output


def test_a_vm_that_left_the_tokens_pool_is_not_absent_and_gets_no_twin(lab):
    confine_to_pool(lab, "web")
    db01 = declared(TAKEN, pool="web")
    vmid = bring_up(lab, "db01", db01)["vmid"]
    lab.cluster.call("PUT", "/pools", poolid="web", vms=vmid, delete=1)
    mark = len(lab.requests())

    down = playbook(lab.env, DOWN, "-e", "confirm=true", inventory=fleet(db01=db01))
    [row] = next(each.result["msg"] for each in down.results if each.task == "Machines")[1:]
    assert ("not visible" in row, "absent" in row) == (True, False), down.output
    assert codes(playbook(lab.env, UP, inventory=fleet(db01=db01))) == ["vm_not_visible"]
    assert vm_failure(lab, name="db01", **db01)["code"] == "vm_not_visible"
    assert vm_failure(lab, name="db01", vmid=vmid, clone="debian-13", pool="web")["code"] == "vmid_taken"
    assert vm(lab, name="db01", vmid=vmid, state="absent")["status"] == "not visible"
    assert vm(lab, name="db02", vmid=500, state="absent")["status"] == "absent"
    assert writes(lab, mark) == []

    assert vm(lab, name="db02", **declared(FREE, pool="web"))["changed"]
    assert [each["name"] for each in guests(lab)] == ["db01", "db02"]
