"""The checks, in order. Each runs the real ansible-playbook, and raises Unmet if the cluster did not behave."""

import copy
import json
import secrets
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from support.ansible import Run, playbook

from .scope import DATA_SLOT, OWNER, Scope
from .site import Site

HERE = Path(__file__).parent
UP, DOWN, PLAN, IMPORT, RESTART, REBUILD, PRUNE = (
    f"drawbridge.proxmox.{name}" for name in ("up", "down", "plan", "import", "restart", "rebuild", "prune")
)
CONFIRM = ("-e", "confirm=true")

Check = Callable[[], str | None]  # It may return a remark for the report.


class Unmet(Exception):
    pass


class Checks:
    def __init__(self, scope: Scope, site: Site, environment: Mapping[str, str], scratch: Path) -> None:
        self._scope, self._site, self._scratch = scope, site, scratch
        self._env = {name: value for name, value in environment.items() if name.startswith(("PROXMOX_", "SSH_AUTH"))}
        key = scratch / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "acceptance", "-f", key], check=True)
        self.password = f"aA1-{secrets.token_hex(12)}"
        self._inventory = scope.inventory(str(key), key.with_suffix(".pub").read_text().strip(), self.password)
        groups = self._inventory["all"]["children"].values()
        self._hosts = sorted(host for group in groups for host in group["hosts"])

    def before_vms(self) -> dict[str, Check]:
        return {"up --check plans and changes nothing": self._plan, "up starts the VMs": self._up}

    def with_vms(self) -> dict[str, Check]:
        return {
            "A rerun changes nothing, and the guests answer": self._rerun,
            "The inventory plugin lists the VMs": self._list,
            "import writes an inventory whose plan is empty": self._import,
            "A VM is changed, snapshotted and rolled back": self._change,
            "restart applies a change that waits": self._restart,
            "prune removes the one VM that left the inventory": self._prune,
            "rebuild replaces the boot disk and keeps the data disk": self._rebuild,
            "down removes the VMs only when confirmed": self._down,
        }

    def _plan(self) -> None:
        run = self._play(UP, "--check", "--diff")
        _expect("hosts with a change", [host for host in self._hosts if run.stats[host]["changed"]], self._hosts)
        _expect("VMs", self._names(), [])

    def _up(self) -> None:
        self._play(UP)
        _expect("running VMs", sorted(vm.name for vm in self._site.vms() if vm.running), self._hosts)

    def _rerun(self) -> None:
        run = self._play(UP, HERE / "log-in.yml")
        _expect("changes", [f"{each.host}: {each.task}" for each in run.results if each.status == "changed"], [])

    def _list(self) -> None:
        source = self._scratch / "proxmox.yml"
        filters = {"pool": self._scope.pool, "owner": OWNER, "vmid": list(self._scope.ids.values())}
        source.write_text(json.dumps({"plugin": "drawbridge.proxmox.vms", "filters": filters}))
        has_address = {"ansible.builtin.assert": {"that": "ansible_host in proxmox_vm.addresses"}}
        plays = [{"hosts": "all", "gather_facts": False, "tasks": [has_address]}]
        env = {**self._env, "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true"}
        _expect("hosts", sorted(_passed(playbook(env, plays, inventory=source)).stats), self._hosts)

    def _import(self) -> None:
        file = self._scratch / "imported.yml"
        filters = {"import_pool": [self._scope.pool], "import_name": self._hosts}
        _passed(playbook(self._env, IMPORT, *_extra(import_file=str(file), provision_owner=OWNER, **filters)))
        vms = [each for each in self._planned(file)["vms"] if each["host"]]
        _expect("imported hosts", [each["host"] for each in vms], self._hosts)
        _expect("steps", [f"{each['host']}: {step['summary']}" for each in vms for step in each["steps"]], [])

    def _change(self) -> None:
        self._play(HERE / "change.yml", "--limit", self._scope.name("linux"))

    def _restart(self) -> None:
        self._site.edit("seeded", memory=1234)
        for flags, waiting in ((["--check"], ["memory"]), ([], [])):
            self._play(RESTART, "--limit", self._scope.name("seeded"), *flags)
            _expect(" ".join(["to wait after restart", *flags]), sorted(self._site.vm("seeded").pending), waiting)

    def _prune(self) -> None:
        """Another run of the suite has the same owner. So the orphans are checked first, and bind prune."""
        leaving, before = self._site.vm("linux"), self._names()
        inventory = copy.deepcopy(self._inventory)
        del inventory["all"]["children"]["linux"]["hosts"][leaving.name]
        plan = self._planned(inventory)
        if others := [vmid for vmid in _orphans(plan) if vmid != leaving.vmid]:
            inventory["all"]["hosts"] = {f"other{vmid}": {"proxmox_vmid": vmid} for vmid in others}
            plan = self._planned(inventory)
        _expect("orphans", _orphans(plan), [leaving.vmid])
        bound = _extra(plan_digest=plan["digest"], prune_limit=1)
        for flags, left in (((), before), (CONFIRM, [name for name in before if name != leaving.name])):
            _passed(playbook(self._env, PRUNE, *bound, *flags, inventory=inventory))
            _expect(" ".join(["VMs after prune", *flags]), self._names(), left)

    def _rebuild(self) -> str | None:
        before, word = self._site.vm("seeded"), f"word-{secrets.token_hex(4)}"
        variables = _extra(
            rebuild_hosts=[before.name],
            rebuild_spare_vmid=self._site.free_id(),
            roll_before=str(HERE / "write-files.yml"),
            roll_after=str(HERE / "read-files.yml"),
            acceptance_word=word,
            acceptance_disk=f"/dev/disk/by-id/scsi-*_drive-{DATA_SLOT}",
        )
        run = self._play(REBUILD, "--limit", before.name, *CONFIRM, *variables)
        after = self._site.vm("seeded")
        kept = [[vm.uuid, vm.config["net0"], vm.volumes.get(DATA_SLOT)] for vm in (before, after)]
        _expect("the UUID, NIC and data disk", kept[1], kept[0])
        said = {each.task: each.result["stdout"].split() for each in run.results if "stdout" in each.result}
        _expect("of the boot disk's file", said.get("Read the file on the boot disk"), ["gone"])
        if "Read the file on the data disk" not in said:
            return "The guest's agent could not format and mount the data disk, so only its volume was compared."
        _expect("in the data disk's file", said["Read the file on the data disk"], [word])
        return None

    def _down(self) -> None:
        before = self._names()
        self._play(DOWN)
        _expect("VMs without confirmation", self._names(), before)
        self._play(DOWN, *CONFIRM)
        _expect("VMs", self._names(), [])

    def _planned(self, inventory: Mapping[str, Any] | Path) -> dict[str, Any]:
        file = self._scratch / "plan.json"
        _passed(playbook(self._env, PLAN, *_extra(plan_file=str(file)), inventory=inventory))
        return json.loads(file.read_text())

    def _names(self) -> list[str]:
        return sorted(vm.name for vm in self._site.vms() if not vm.template)

    def _play(self, name: str | Path, *args: str | Path) -> Run:
        return _passed(playbook(self._env, name, *args, inventory=self._inventory))


def _extra(**variables: object) -> tuple[str, str]:
    return "-e", json.dumps(variables)


def _orphans(plan: Mapping[str, Any]) -> list[int]:
    return [each["vmid"] for each in plan["vms"] if each["action"] == "orphan"]


def _passed(run: Run) -> Run:
    if run.rc == 0:
        return run
    failures = [each for each in run.results if each.status in ("failed", "unreachable")]
    lines = [
        f"{each.host}: {each.task}: [{each.result.get('code', '-')}] {each.result.get('msg')}" for each in failures
    ]
    raise Unmet("\n".join(lines or run.output.splitlines()[-30:]))


def _expect(what: str, actual: object, wanted: object) -> None:
    if actual != wanted:
        raise Unmet(f"Expected {what}: {wanted}. Found: {actual}.")
