"""The snippet module: wires its planner to the nodes."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.session import Session
from .._pve.snippets.places import places_for
from .._pve.snippets.store import Place, SnippetStore, refuse_oversized
from .._runner import Module, Plan
from .options import OPTIONS
from .plan import File, Sync, check_name, diff, parse_mode, plan_node


def prepare(session: Session, params: Params) -> Plan[Sync]:
    wanted = _wanted_files(params)
    store = session.snippets
    places = places_for(session.cluster, store, params, session.warn)

    steps: list[Sync] = []
    for node, place in places.items():
        found = store.read(place, wanted)
        actual = {name: File(file.content, file.mode & 0o777) if file else None for name, file in found.items()}
        steps += plan_node(node, wanted, actual)
    for step in steps:
        store.check_writable(places[step.node])
        if params["state"] == "present":
            store.check_room(places[step.node], [len(change.after.content) for change in step.changes if change.after])
        elif not params["force"]:
            _refuse_if_used(store, places[step.node], step.names)

    def apply(step: Sync) -> None:
        if params["state"] == "absent":
            store.remove(places[step.node], step.names)
        else:
            files = {change.name: change.after.content for change in step.changes if change.after}
            store.write(places[step.node], files, parse_mode(params["mode"]))

    def report() -> dict[str, Any]:
        volids = {name: next(iter(places.values())).volid(name) for name in wanted}
        return {"volid": volids.get(params["name"]), "volids": volids, "nodes": list(places)}

    return Plan(steps, apply, partial(diff, with_content=params["diff_content"]), predict=report, report=report)


def _wanted_files(params: Params) -> dict[str, File | None]:
    single = any(params[option] is not None for option in ("name", "content", "src"))
    if single == (params["files"] is not None) or (single and params["name"] is None):
        raise invalid_option("Exactly one of name and files is needed.", fix="Give name with content or src, or files.")
    wanted: dict[str, File | None] = {}
    for entry in [params] if single else params["files"]:
        name = check_name(entry["name"])
        if name in wanted:
            raise invalid_option(f"files names {name} twice.", fix="Remove one of the two.")
        wanted[name] = None if params["state"] == "absent" else File(_content(entry), parse_mode(params["mode"]))
    return wanted


def _content(entry: Params) -> bytes:
    # The action plugin has turned a lone src into content.
    if entry["content"] is None or entry["src"] is not None:
        raise invalid_option(f"The snippet {entry['name']} needs one of content and src.", fix="Give exactly one.")
    content = str(entry["content"]).encode()
    refuse_oversized(f"The snippet {entry['name']}", content)
    return content


def _refuse_if_used(store: SnippetStore, place: Place, names: list[str]) -> None:
    if users := store.users(place, names):
        needs = "; ".join(f"VM {vmid} needs {', '.join(needed)}" for vmid, needed in sorted(users.items()))
        raise Failure(
            "snippet_in_use",
            f"A VM cannot start without its snippets: {needs}.",
            fix="Take the snippet out of the VM's cicustom or hookscript first, or set force.",
        )


SNIPPET = Module("snippet", OPTIONS, prepare)
