"""Enough of AWX's REST API for the real awx.awx modules to create objects, find them again and edit them."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

_TYPES = {"inventories": "inventory"}
_UNIFIED = ("job_templates", "workflow_job_templates", "projects", "inventory_sources")


class Awx(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.env = {"CONTROLLER_HOST": f"http://127.0.0.1:{self.server_port}", "CONTROLLER_OAUTH_TOKEN": "token"}
        self.objects: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.posted: dict[str, list[dict[str, Any]]] = defaultdict(list)  # below an object, by path
        self.playbooks: set[str] = set()  # in the repository
        self.synced: set[str] = set()  # as of the project's last update

    def add(self, kind: str, /, **fields: Any) -> dict[str, Any]:
        number = sum(map(len, self.objects.values())) + 1
        url = f"/api/v2/{kind}/{number}/"
        own = {"id": number, "url": url, "type": _TYPES.get(kind, kind.removesuffix("s"))}
        related = {name: f"{url}{name}/" for name in ("survey_spec", "update")}
        extras = {"related": related, "summary_fields": {}, "scm_revision": ""}
        self.objects[kind].append({**fields, **own, **extras})
        return self.objects[kind][-1]

    def named(self, kind: str) -> dict[str, dict[str, Any]]:
        return {each["name"]: each for each in self.objects[kind]}

    def at(self, kind: str, number: str) -> dict[str, Any]:
        return next(each for each in self.objects[kind] if each["id"] == int(number))


class _Handler(BaseHTTPRequestHandler):
    server: Awx

    def do_GET(self) -> None:
        url, awx = urlsplit(self.path), self.server
        match self._route():
            case ["unified_job_templates"]:
                candidates = [each for kind in _UNIFIED for each in awx.objects[kind]]
            case [kind]:
                candidates = awx.objects[kind]
            case [kind, number]:
                return self._answer(200, awx.at(kind, number))
            case [_, _, "survey_spec"]:
                return self._answer(200, [{}, *awx.posted[url.path]][-1])
            case _:
                candidates = awx.posted[url.path]
        found = [each for each in candidates if all(str(each.get(key)) == value for key, value in parse_qsl(url.query))]
        return self._answer(200, {"count": len(found), "next": None, "results": found})

    def do_POST(self) -> None:
        fields, awx = self._fields(), self.server
        match self._route():
            case ["job_templates"] if fields["playbook"] not in awx.synced:
                return self._answer(400, {"playbook": ["The project has no such playbook."]})
            case [kind]:
                awx.synced |= awx.playbooks if kind == "projects" else set()
                return self._answer(201, awx.add(kind, **fields))
            case ["projects", _, "update"]:
                awx.synced |= awx.playbooks
                return self._answer(202, awx.add("project_updates", status="successful", finished=True, failed=False))
            case [kind, number, "create_approval_template"]:
                node, approval = awx.at(kind, number), awx.add("workflow_approval_templates", **fields)
                node["unified_job_template"], node["related"]["unified_job_template"] = approval["id"], approval["url"]
                return self._answer(201, approval)
        awx.posted[self.path].append(fields)
        return self._answer(200 if self._route()[-1] == "survey_spec" else 204, None)

    def do_PATCH(self) -> None:
        edited = self.server.at(*self._route())
        edited |= self._fields()
        self._answer(200, edited)

    def _route(self) -> list[str]:
        return urlsplit(self.path).path.removeprefix("/api/v2/").strip("/").split("/")

    def _fields(self) -> dict[str, Any]:
        return json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")

    def _answer(self, status: int, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def log_message(self, *args: object) -> None:
        pass


@contextmanager
def awx_api() -> Iterator[Awx]:
    with Awx() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
