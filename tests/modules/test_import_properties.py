"""For seeded configs from Proxmox's schema: the import says all of them, and its plan has no step but the mark."""

import random
import re

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.mark import without_mark
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.values import (
    DRIVE,
    fields_of,
    is_property_string,
    same,
)
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.configure import gather_edits
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.edits import outstanding
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.validation import parse_options
from support.fleet import applied, planned
from support.importing import declarations, imported, put
from support.modules import both_versions, in_this_process, writes
from support.schema_vms import drawn

FLEETS, SIZE = 4, 10
# An option takes every value that Proxmox takes for these.
NEVER_RAW = re.compile(
    r"agent|bios|cores|cpu|memory|numa|onboot|ostype|protection|scsihw|sockets|startup|tags|"
    r"(efidisk|ide|net|sata|scsi|tpmstate|virtio)\d+"
)
NO_SETTING = re.compile(r"args|cipassword|name|unused\d+|vmgenid")
OF_THE_VOLUME = ("file", "size", "media", "format", "ms-cert", "efitype", "pre-enrolled-keys", "version")


@in_this_process
@both_versions
def test_import_then_plan_is_empty(pve, tmp_path, subtests):
    for seed in range(FLEETS):
        with subtests.test(seed=seed):
            rng, file = random.Random(f"{pve.cluster.version}/{seed}"), tmp_path / f"{seed}.yml"
            check_import(pve, fleet(pve, rng), file, adopts=seed == 0)


def fleet(pve, rng):
    """Most are near copies of a few, as clones are, so that there is something to lift."""
    version, kinds, configs = pve.cluster.version, [rng.random(), rng.random()], {}
    for vmid in range(100, 100 + SIZE):
        own, kind = drawn(rng, version, vmid), drawn(random.Random(kinds[vmid % 4 == 0]), version, vmid)
        differing = {key for key in sorted({*own, *kind}) if key in ("name", "smbios1") or rng.random() < 0.06}
        near = {key: text for key in sorted({*own, *kind}) if (text := (own if key in differing else kind).get(key))}
        config = own if rng.random() < kinds[0] else near
        vm = put(pve, vmid, rng.choice(["pve1", "pve2"]), running=rng.random() < 0.6, **config)
        if vm.running and rng.random() < 0.4:
            vm.pending = {key: own[key] for key in ("cores", "memory", "cpu", "net0", "bios") if key in own}
            vm.pending_deletes = dict.fromkeys({"sata0", "net1", "vga"} & config.keys(), False)
        if vm.running and rng.random() < 0.2:
            pve.cluster.halt(vmid, rng.choice(["paused", "io-error"]))
        if rng.random() < 0.2:
            pve.cluster.manage_with_ha(vmid)
        configs[vmid] = {key: text for key, text in (config | vm.pending).items() if key not in vm.pending_deletes}
    return configs


def check_import(pve, configs, file, *, adopts):
    mark = len(pve.requests())
    found = imported(pve, file, provision_owner="lab")
    hosts = declarations(file, provision_adopt=True)
    assert sorted(options["vmid"] for options in hosts.values()) == list(configs)
    assert "hunter2" not in found.inventory + found.report
    for host, options in hosts.items():
        check_all_is_said(
            options,
            configs[options["vmid"]],
            re.findall(rf"(?m)^(?:\S+, )*{re.escape(host)}(?:, \S+)*: (.*)", found.report),
        )
    first = planned(pve, hosts.values(), ask_guests=True)
    assert (first["problems"], writes(pve, mark)) == ([], [])
    for entry in first["plan"]["vms"]:
        steps = [(step["kind"], step["changes"]) for step in entry["steps"]]
        assert (entry["action"], entry["changes"], steps) == ("adopt", [], [("configure", [])])
    if adopts:
        for options, entry in zip(hosts.values(), first["plan"]["vms"], strict=True):
            result = applied(pve, {**options, "timeout": 1}, entry)
            assert (result.get("msg"), len(result["steps"])) == (None, 1)
        again = planned(pve, declarations(file).values(), ask_guests=True)
        assert (again["problems"], [entry["steps"] for entry in again["plan"]["vms"]]) == ([], [[]] * SIZE)


def check_all_is_said(options, config, remarks):
    """An empty declaration plans no step either. So the options must make this config out of bare volumes."""
    unsaid = {name for each in remarks if each.startswith("Not declared") for name in re.findall(r"[\w.-]*\w", each)}
    drives = {key: config[key] for key in filter(DRIVE.fullmatch, config)}
    volumes = {
        key: [f"{k}={v}" for k, v in fields_of(key, text).items() if k in OF_THE_VOLUME] for key, text in drives.items()
    }
    bare = Vm(options["vmid"], "pve1", {key: ",".join(fields) for key, fields in volumes.items()})
    params = parse_options({**options, "owner": None, "name": None})[0]
    made = bare.with_config(outstanding(gather_edits(params, bare), bare)).config
    assert made.keys() <= config.keys()
    assert {name for name in unsaid if name in config} <= ({"sshkeys"} if not bare.has_cloud_init else set())
    for key in (key for key in config if not NO_SETTING.fullmatch(key) and key not in unsaid):
        text = (
            without_mark(config[key]) if key == "description" else config[key].lower() if key == "tags" else config[key]
        )
        if is_property_string(key):
            fields = fields_of(key, text).items()
            text = ",".join(
                f"{name}={each}" for name, each in fields if f"{key}.{name}" not in {*unsaid, "smbios1.uuid"}
            )
            if key == "smbios1" and key not in made:
                assert fields_of(key, text).keys() <= {"uuid", "base64"}
                continue
        assert same(key, text, made.get(key)), (key, text, made.get(key))
    raw = params["config"] or {}
    assert [key for key in raw if NEVER_RAW.fullmatch(key) or (key == "balloon" and raw[key] >= 16)] == []
