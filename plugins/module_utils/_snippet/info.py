"""The snippet_info module: a plan with no steps."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from .._core.options import Params
from .._pve.session import Session
from .._pve.snippets.places import places_for
from .._pve.snippets.store import Place, SnippetStore
from .._runner import Module, Plan, Step, without_steps
from .info_options import OPTIONS


def prepare(session: Session, params: Params) -> Plan[Step]:
    store = session.snippets
    places = places_for(session.cluster, store, params, session.warn)
    snippets = [snippet for place in places.values() for snippet in _snippets(store, place, params)]
    result = {"snippets": snippets, "nodes": list(places)}
    return without_steps(result)


def _snippets(store: SnippetStore, place: Place, params: Params) -> Iterator[dict[str, Any]]:
    patterns = ["*"] if params["name"] is None else params["name"]
    names = [name for name in store.names(place) if any(fnmatchcase(name, pattern) for pattern in patterns)]
    users = store.users(place, names) if names else {}
    for name, file in store.read(place, names).items():
        if file:
            yield {
                "name": name,
                "volid": place.volid(name),
                "node": place.node,
                "path": place.path(name),
                "size": len(file.content),
                "mode": f"{file.mode:04o}",
                "sha256": hashlib.sha256(file.content).hexdigest(),
                "used_by": sorted(vmid for vmid, needed in users.items() if name in needed),
                **({"content": file.content.decode(errors="replace")} if params["content"] else {}),
            }


SNIPPET_INFO = Module("snippet_info", OPTIONS, prepare)
