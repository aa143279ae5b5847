"""The table of routes, and the steps between a request and its handler."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .errors import ApiError, bad_parameters
from .request import Request
from .schema.fields import NODE, POOL, STORAGE, VMID, Fields, for_version, required, text
from .schema.validation import problems
from .schema.vm_keys import expand

VM = "/nodes/{node}/qemu/{vmid}"
NO_PMXCFS = "RPCEnvironment init request failed: Unable to load access control list: Connection refused"

Check = Callable[[Request], None]
Handler = TypeVar("Handler", bound=Callable[[Request], Any])

_IN_PATH = {"node": NODE, "vmid": VMID, "storage": STORAGE, "poolid": POOL}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    pattern: re.Pattern[str]
    fields: Fields
    check: Check | None
    handler: Callable[[Request], Any]

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True)
class Page:
    """Part of a list, which goes out with a `total` beside the data."""

    items: list[Any]
    total: int


ROUTES: dict[str, Route] = {}


def route(
    method: str, path: str, check: Check | None = None, fields: Fields | None = None
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        pattern = re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path.replace("{volume}", "(?P<volume>.+)")))
        in_path = {name: required(_IN_PATH.get(name, text())) for name in pattern.groupindex}
        entry = Route(method, path, pattern, in_path | (fields or {}), check, handler)
        ROUTES[entry.name] = entry
        return handler

    return register


def needs(path: str, *any_of: str) -> Check:
    return lambda request: request.require(path.format_map(defaultdict(str, request.params)), *any_of)


def on_vm(*any_of: str) -> Check:
    return needs("/vms/{vmid}", *any_of)


@cache
def published(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))


@cache
def parameters(name: str, version: int, schema_path: Path | None) -> Fields:
    """Prefer the schema that Proxmox publishes to the simulator's own."""
    if schema_path is None or name not in published(schema_path):
        return expand(for_version(ROUTES[name].fields, version))
    return expand(published(schema_path)[name]["parameters"].get("properties", {}))


def dispatch(request: Request, method: str, path: str, schema_path: Path | None) -> Any:
    """Go in Proxmox's order: route, permission, forwarding, validation, handler."""
    entry, in_path = _find(method, path)
    for name, value in in_path.items():
        if request.params.get(name, value) != value:
            raise bad_parameters({name: "duplicate parameter (already defined in URI)"})
    fields = parameters(entry.name, request.state.version, schema_path)
    request = replace(request, params=_shaped(fields, request.params | in_path))
    if entry.check:
        entry.check(request)
    if "node" in in_path:
        request = _forwarded(request)
    executor = request.node if "node" in in_path else request.answering_node
    if method != "GET" and entry.path != "/access/ticket" and request.state.lost.get(executor) == "quorum":
        raise ApiError("cluster not ready - no quorum?")
    if found := problems(fields, request.params):
        raise bad_parameters(found)
    return entry.handler(request)


def _find(method: str, path: str) -> tuple[Route, dict[str, str]]:
    tidy = "/" + "/".join(filter(None, path.split("/")))
    for entry in ROUTES.values():
        if entry.method == method and (match := entry.pattern.fullmatch(tidy)):
            return entry, match.groupdict()
    raise ApiError(f"Method '{method} {path}' not implemented", 501)


def _shaped(fields: Fields, params: Mapping[str, Any]) -> dict[str, Any]:
    """A form cannot tell one value from a list of one, and a repeated key is another way to write a comma list."""
    shaped = dict(params)
    for name, value in params.items():
        field = fields.get(name, {})
        if field.get("type") == "array" and isinstance(value, str):
            shaped[name] = [value]
        elif isinstance(value, list) and str(field.get("format")).endswith("-list"):
            shaped[name] = ",".join(map(str, value))
    return shaped


def _forwarded(request: Request) -> Request:
    node = request.answering_node if request.node == "localhost" else request.node
    if node not in request.state.nodes:
        raise ApiError(
            f"hostname lookup '{node}' failed - failed to get address info for: {node}: Name or service not known"
        )
    lost = request.state.lost.get(node)
    if node in request.offline_nodes or lost == "node":
        raise ApiError("No route to host", 595)
    if lost == "pveproxy":
        raise ApiError("Connection refused", 595)
    if lost == "pmxcfs":
        raise ApiError(NO_PMXCFS)
    return replace(request, params=request.params | {"node": node})


def on_the_wire(value: Any) -> Any:
    """Turn a JSON value into what a form would have carried."""
    if isinstance(value, dict):
        return {key: on_the_wire(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [on_the_wire(item) for item in value]
    return str(int(value)) if isinstance(value, bool) else str(value)
