"""The way to the cluster for the connections that load the API's libraries anyway."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._pve.cluster import Cluster
from ...module_utils._pve.session import open_session
from ...module_utils._pve.sharing import Sharing
from .._controller.broker import run_directory
from .._controller.changes import since_the_last_change
from .._controller.run import invocation_of
from .host import GuestHost


def open_cluster(host: GuestHost, settings: Mapping[str, Any]) -> Cluster:
    sharing = Sharing(run_directory(), since_the_last_change())
    return open_session(settings, replace(invocation_of(), sharing=sharing, progress=host.tell)).cluster
