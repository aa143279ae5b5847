"""Fingerprints of plans. One is the same for the same plan, and is no help in guessing a secret."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from functools import lru_cache

from .._pve.guest.seed_names import NEW, without_hashes
from .._vm.configure import SECRET_KEYS
from .._vm.seed.model import given_parts
from .._vm.seed.steps import CopySnippet, UploadSeed, WriteSnippets
from .._vm.steps import Clone, VmStep
from .changes import net_changes
from .examine import Examined
from .plan import PlannedVm, digest_of


def fingerprint(found: Examined, planned: PlannedVm, authority: str) -> str:
    """It leaves out what is chosen anew each time: ids, MACs, salts, and a node that is picked by load."""
    plan = found.plan_at_source or found.plan
    steps = plan.steps if plan else []
    source = next((step.source for step in steps if isinstance(step, Clone)), None)
    shown = net_changes(None, found.plan_at_source) if found.plan_at_source else planned["changes"]
    changes = [change for change in shown if not (planned["placed"] and change["key"] == "node")]
    material: dict[str, object] = {
        key: planned[key] for key in ("name", "vmid", "uuid", "action", "planned", "pending", "adopted_from")
    }
    material |= {"waiting": planned["waiting"]} if planned["waiting"] else {}
    if found.is_new and plan and plan.vm:
        config = plan.vm.config
        material["config"] = {key: without_hashes(config[key]) for key in config if key not in SECRET_KEYS}
        material["source"] = [source and source.uuid, [step.full for step in steps if isinstance(step, Clone)]]
    else:
        material["steps"] = list(_summaries(planned))
    if planned["placed"]:
        material |= {key: value for key in ("nodes", "spread") if (value := found.declared.params.get(key))}
    if len(found.sources) > 1:
        material["sources"] = [[each.uuid, each.config.get("digest")] for each in found.sources]
    if found.declared.builds and found.is_new:
        material["image"] = found.declared.builds.fingerprint
    hidden = dict(_hidden(found, steps))
    origin = found.before or source
    uuid = origin.uuid if origin and origin.uuid != NEW else None
    sealed = _sealed(json.dumps(hidden, sort_keys=True), authority, uuid) if hidden else None
    return digest_of([material, changes, sealed, found.outdated, found.declared.params["owner"]])


def _summaries(planned: PlannedVm) -> Iterator[str]:
    """Which snippets have to be copied depends on the node too."""
    picked = re.compile(rf"(?<![\w-]){re.escape(str(planned['node']))}(?![\w-])")
    for step in planned["steps"]:
        if not planned["placed"]:
            yield step["summary"]
        elif step["kind"] != CopySnippet.kind:
            yield picked.sub("its new node", step["summary"])


def _hidden(found: Examined, steps: list[VmStep]) -> Iterator[tuple[str, object]]:
    """What the steps write, or write over, and the plan does not show whole."""
    params, before = found.declared.params, found.before
    keys = {key for step in steps for key in step.changes}
    if "cipassword" in keys:
        yield "cipassword", [(params["cloud_init"] or {}).get("password"), before and before.password]
    if "sshkeys" in keys:
        yield "sshkeys", [(params["cloud_init"] or {}).get("ssh_keys"), before and before.config.get("sshkeys")]
    if "args" in keys:
        yield "args", [(params["config"] or {}).get("args"), before and before.config.get("args")]
    if any(isinstance(step, (WriteSnippets, UploadSeed)) for step in steps):
        yield "data", [given_parts(params), (params["cloud_init"] or {}).get("reprovision")]
        yield "old", [repr(step.before) for step in steps if isinstance(step, WriteSnippets)]


@lru_cache(maxsize=64)
def _sealed(text: str, authority: str, uuid: str | None) -> str:
    """A guess takes the cluster's CA and a UUID, which no plan holds. Where there is no UUID yet, it takes longer."""
    return hashlib.scrypt(
        text.encode(), salt=f"{authority} {uuid}".encode(), n=2 ** (12 if uuid else 14), r=8, p=1
    ).hex()
