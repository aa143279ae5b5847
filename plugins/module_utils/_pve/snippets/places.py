"""Which nodes a snippet task is about."""

from __future__ import annotations

from collections.abc import Callable

from ..._core.errors import Failure
from ..._core.options import Params
from ..cluster import Cluster
from .store import Place, SnippetStore


def places_for(cluster: Cluster, store: SnippetStore, params: Params, warn: Callable[[str], None]) -> dict[str, Place]:
    """By node: the one named, or every online node that has the storage, or one of them if it is shared."""
    if named := params["node"]:
        cluster.require_node(named)
        return {named: Place(store.storage(params["storage"], named), named)}
    storage = store.storage(params["storage"], None)
    nodes = [node for node in cluster.nodes if storage.serves(node)]
    online = [node for node in nodes if cluster.is_online(node)]
    if not online:
        raise Failure("node_offline", f"No node with the storage {storage.name} is online.", fix="Bring one back.")
    if storage.shared:
        return {online[0]: Place(storage, online[0])}
    for node in sorted(set(nodes) - set(online)):
        warn(f"Node {node} is offline, so its snippets were not checked. Run again when it is back.")
    return {node: Place(storage, node) for node in online}
