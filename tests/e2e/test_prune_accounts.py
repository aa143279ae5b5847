"""prune and the computer account of a Windows orphan, in a real Samba domain."""

from lab.windows.domains import OU
from support.ansible import playbook
from support.domain import accounts, run, vms
from support.fleet import failures, inventory
from support.stock import add_account, claim_account, make_vm

PRUNE, ARMED = "drawbridge.proxmox.prune", ("-e", "confirm=true")


def orphan(lab, name):
    number = make_vm(lab, state="stopped")
    add_account(lab, f"CN={name},{OU}")
    claim_account(lab, number, name)
    return f"vm{number}"


def test_the_account_goes_with_its_vm_and_the_vm_stays_while_there_is_no_login(ready_lab):
    lab, alone = ready_lab, inventory({"bastion": {}})
    first = orphan(lab, "app01")
    refused = playbook(lab.env, PRUNE, *ARMED, inventory=alone)
    assert "PROXMOX_DOMAIN_USER" in failures(refused)[0]["fix"], refused.output

    listed = run(lab, PRUNE, alone).results[-1].result
    assert listed["vms"][0]["steps"][0] == f"delete the computer account CN=app01,{OU}"
    assert first in vms(lab) and "app01" in accounts(lab)

    login = {"domain_join_user": lab.env["LAB_JOIN_USER"], "domain_join_password": lab.env["LAB_JOIN_PASSWORD"]}
    member = {"domain_join_domain": lab.env["LAB_DOMAIN"], "provision_vm": {"state": "absent"}, **login}
    removed = playbook(lab.env, PRUNE, *ARMED, "-vvvv", inventory=inventory({"app02": member}))
    assert removed.results[-1].result["vms"][0]["steps"] == listed["vms"][0]["steps"], removed.output
    assert first not in vms(lab) and "app01" not in accounts(lab)
    assert lab.env["LAB_JOIN_PASSWORD"] not in removed.output

    second = orphan(lab, "app03")
    assert playbook(lab.env, PRUNE, *ARMED, "-e", "domain_join_remove_account=false", inventory=alone).rc == 0
    assert second not in vms(lab) and "app03" in accounts(lab)
