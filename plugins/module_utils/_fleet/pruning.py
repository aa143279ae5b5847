"""The modules behind the playbook prune: one removes an orphan, and one what a cut-off removal has left."""

from __future__ import annotations

from dataclasses import replace

from .._core.options import Option, Params
from .._pve.guest.lookup import Lookup
from .._pve.session import Session
from .._runner import Module, Plan
from .._vm.options import OPTIONS
from .._vm.seed.files import SeedFiles
from .._vm.seed.leftovers import Leftovers
from .._vm.seed.sparing import serving_clones
from .._vm.seed.steps import RemoveSeedFile
from .._vm.steps import diff
from .binding import PROVISION
from .plan import Orphan


def removal_of(orphan: Orphan) -> Params:
    """With its name too: one that has been renamed since the plan may be a host's again."""
    identity = {"vmid": orphan["vmid"], "uuid": orphan["uuid"], "owner": orphan["owner"]}
    return {**identity, "name": orphan["name"] or None, "state": "absent", "is_orphan": True}


def _prepare_sweep(session: Session, params: Params) -> Plan[RemoveSeedFile]:
    cluster = session.cluster
    files = SeedFiles(cluster, session.snippets, params)
    left = Leftovers(cluster, Lookup(cluster, params["timeout"]), files, params).of_owner()
    steps = [step for step in serving_clones(cluster, files, None, left) if isinstance(step, RemoveSeedFile)]
    for step in steps:
        files.check(step)
    return Plan(steps, files.remove, diff, dict, dict)


REMOVE_ORPHAN = replace(
    PROVISION, options=(*PROVISION.options, Option("is_orphan", "bool", "Whether no declaration describes the VM."))
)
SWEEP = Module("_sweep", OPTIONS, _prepare_sweep, public="vm")
