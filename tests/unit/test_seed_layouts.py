"""A seed does not depend on the order of keys, and one that is stored in the first layout is left alone."""

import json
from dataclasses import replace

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import validate
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.plan import Situation, plan_vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.model import FoundSeed, Seed

HASH = "$6$1f94fe445ba97e78$fGw.lFsoFvfmZfyDLb5H4NbvJj2UZZNf2BmHPOE5HHuBQr5Cj.zLY8b.fRfg8b8VkfNuO7SqOYUVmsME1mBoP0"
CONFIG = {
    "name": "web01",
    "smbios1": "uuid=6f1c0d2e-8a4b-4c7d-9e3f-5a6b7c8d9e0f",
    "ciuser": "ops",
    "cipassword": "**********",
    "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0",
    "ipconfig0": "ip=127.20.0.30/16",
}
WEB = Vm(100, "pve1", CONFIG, password=HASH)
WRITTEN = {"user": {"runcmd": ["a"], "apt": {"proxy": "b", "conf": "c"}}, "vendor": {"users": [{"name": "app"}]}}
SORTED = json.loads(json.dumps(WRITTEN, sort_keys=True))
EDITED = {**WRITTEN, "user": {**WRITTEN["user"], "runcmd": ["b"]}}

# What release 0.1.0 made of these.
INSTANCE = "9beae21db123074f"
ISOS = {"written": "uv_55ba5c72bc2d", "sorted": "uv_afcbba14e46c", "none": "_f13c5f581677"}
SNIPPETS = {
    "user": "#cloud-config\nhostname: web01\nfqdn: web01\nmanage_etc_hosts: true\nuser: ops\nusers:\n- default\n"
    f"password: {HASH}\nchpasswd:\n  expire: false\npackage_upgrade: true\nruncmd:\n- a\napt:\n  proxy: b\n  conf: c\n",
    "vendor": "#cloud-config\nusers:\n- name: app\n",
    "meta": f"instance-id: {INSTANCE}\n",
}


def steps(given, config, found, **more):
    cloud_init = {"password": "pa55word", **{f"{part}_data": data for part, data in given.items()}, **more}
    params = validate(VM, {"name": "web01", "cloud_init": cloud_init})
    return plan_vm(params, Situation(WEB.with_config(config), "pve1", seed=found)).steps


def test_the_order_of_keys_makes_no_difference():
    written, ordered = (Seed({**given, "meta": given["user"]}, None, None) for given in (WRITTEN, SORTED))
    assert written.iso_files(WEB) == ordered.iso_files(WEB)


@pytest.mark.parametrize(
    ("given", "more", "rewritten"),
    [(WRITTEN, {}, []), (SORTED, {}, []), (EDITED, {}, ["user"]), (WRITTEN, {"reprovision": "2"}, list(SNIPPETS))],
)
def test_snippets_in_the_first_layout_are_rewritten_only_for_a_reason(given, more, rewritten):
    volids = {part: f"local:snippets/drawbridge-v1-100.6f1c0d2e-web01-{part}.yaml" for part in SNIPPETS}
    held = {part: text.encode() for part, text in SNIPPETS.items()}
    found = FoundSeed(
        "snippet", "local", False, held, {volids[part]: held[part] for part in held}, instance_id=INSTANCE
    )
    cicustom = ",".join(f"{part}={volid}" for part, volid in volids.items())
    config = {"cicustom": cicustom, "ide2": "shared:100/vm-100-cloudinit.qcow2,media=cdrom"}
    writes = [step for step in steps(given, config, found, **more) if step.summary != "update the cloud-init record"]
    assert [part for step in writes for part in step.before] == rewritten


@pytest.mark.parametrize(
    ("stored", "given", "stays"),
    [
        ("written", WRITTEN, True),
        ("sorted", SORTED, True),
        ("sorted", WRITTEN, True),
        ("none", {}, True),
        ("written", EDITED, False),
    ],
)
def test_an_iso_in_the_first_layout_is_replaced_only_for_a_reason(stored, given, stays):
    volid = f"shared:iso/drawbridge-v1-100.6f1c0d2e-{INSTANCE}-{ISOS[stored]}.iso"
    found = FoundSeed("iso", "shared", True, isos=(volid,), instance_id=INSTANCE)
    assert (steps(given, {"ide2": f"{volid},media=cdrom"}, found) == []) == stays


def test_the_vendors_users_are_not_hidden_and_do_not_hide_the_vms_own():
    seed = Seed(WRITTEN, None, None)
    user, vendor = (yaml.safe_load(seed.render(part, WEB)) for part in ("user", "vendor"))
    assert ("users" in user, user["user"], vendor["users"]) == (False, {"name": "ops"}, ["default", {"name": "app"}])


def test_a_password_that_proxmox_holds_in_clear_text_is_salted_for_its_vm():
    twins = (replace(WEB, password="pa55word").with_config({"smbios1": f"uuid={each}"}) for each in "ab")
    first, second = (yaml.safe_load(Seed(WRITTEN, None, None).render("user", each))["password"] for each in twins)
    assert first.split("$")[2] != second.split("$")[2]
