"""The module snapshot_info."""

from __future__ import annotations

import time
from typing import Any

from .._core.options import Params
from .._pve.guest.lookup import Lookup
from .._pve.session import Session
from .._runner import Module, Plan, without_steps
from .ages import as_listed
from .finding import named_vm, not_found
from .options import INFO_OPTIONS
from .remote import history_of


def prepare(session: Session, params: Params) -> Plan[Any]:
    vm = named_vm(Lookup(session.cluster, params["timeout"]), {**params, "state": "present"})
    if vm is None:
        raise not_found(session.cluster, params)
    return without_steps(as_listed(history_of(session.cluster.api, vm), time.time(), params["prefix"]))


SNAPSHOT_INFO = Module("snapshot_info", INFO_OPTIONS, prepare)
