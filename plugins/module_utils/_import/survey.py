"""Everything that an import asks of the cluster. It sends no write."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._pve.client import CONNECTIONS
from .._pve.session import Session
from .guests import why_not_to_wait
from .inventory import Imported, build_inventory
from .reading import Census, take_census
from .rules import rule_variables


def import_vms(
    session: Session, filters: Mapping[str, Sequence[str]], owner: str | None, secrets: Collection[str]
) -> tuple[Imported, Census]:
    """`secrets` are those of the connection, which no value may quote."""
    census = take_census(session.cluster, filters, owner)
    with ThreadPoolExecutor(CONNECTIONS) as threads:
        reasons = threads.map(partial(why_not_to_wait, session), census.vms)
        unready = {vm.vmid: reason for vm, reason in zip(census.vms, reasons, strict=True)}
    of_rules = rule_variables(session.cluster.api, census.owner, census.vms)
    return build_inventory(census.owner, census.vms, unready, of_rules, secrets), census
