"""From an HTTP request to an answer: credentials, bodies and the shape of errors."""

import json
import re
import secrets
import time
from dataclasses import dataclass, replace
from email.message import Message
from io import BufferedIOBase
from typing import Any
from urllib.parse import parse_qs, unquote

from .api.transfers import CHUNK, spooled, write_sparse
from .cluster import Cluster
from .errors import ApiError
from .routes import NO_PMXCFS, Page, on_the_wire

BODY_LIMIT = 512 << 10
PREFIX = "/api2/json"

_UPLOAD_PATH = re.compile(r"/nodes/[^/]+/storage/[^/]+/upload")
_UPLOAD_FIELDS = ("content", "checksum-algorithm", "checksum")


@dataclass(frozen=True)
class HttpRequest:
    method: str
    target: str
    headers: Message
    body: bytes
    upload: dict[str, str] | None = None  # the fields of a multipart body; empty if it was malformed

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0]).removeprefix(PREFIX)


@dataclass(frozen=True)
class Answer:
    status: int
    reason: str
    body: bytes = b""


def read_body(request: HttpRequest, stream: BufferedIOBase) -> HttpRequest:
    """An upload goes to a temporary file, and any other body into memory."""
    length, boundary = int(request.headers.get("Content-Length", 0)), request.headers.get_boundary()
    if not (boundary and request.method == "POST" and _UPLOAD_PATH.fullmatch(request.path)):
        return replace(request, body=stream.read(length))
    head, closing = stream.read(min(length, CHUNK)), f"\r\n--{boundary}--\r\n".encode()
    fields, start = _upload_fields(head, re.escape(boundary))
    tmpfilename = f"/var/tmp/pveupload-{secrets.token_hex(16)}"
    with spooled(tmpfilename).open("wb") as file:
        held, left = head[start:], length - len(head)
        while left and (data := stream.read(min(left, CHUNK))):
            held, left = held + data, left - len(data)
            write_sparse(file, held[: -len(closing)])
            held = held[-len(closing) :]
        write_sparse(file, held.removesuffix(closing))
    if fields and held.endswith(closing):
        return replace(request, upload=fields | {"tmpfilename": tmpfilename})
    spooled(tmpfilename).unlink()
    return replace(request, upload={})


def discard_upload(request: HttpRequest) -> None:
    if request.upload:
        spooled(request.upload["tmpfilename"]).unlink(missing_ok=True)


def _upload_fields(head: bytes, boundary: str) -> tuple[dict[str, str], int]:
    """The fields, which count only in Proxmox's order and with the file last, and where the file begins."""
    part = rf'--{boundary}\r\nContent-Disposition: form-data; name="%s"'
    texts = "".join(rf"(?:{part % name}\r\n\r\n(.*)\r\n)?" for name in _UPLOAD_FIELDS)
    match = re.match(rf'{texts}{part % "filename"}; filename="([^"]+)"\r\n(?:.+\r\n)*?\r\n'.encode(), head)
    if match is None:
        return {}, 0
    values = zip((*_UPLOAD_FIELDS, "filename"), match.groups(), strict=True)
    return {name: value.decode() for name, value in values if value is not None}, match.end()


def refusal(error: ApiError) -> Answer:
    """The reason phrase has the first line of the text, and the body all of it."""
    body = {"data": None, "message": f"{error.message}\n"} | ({"errors": error.errors} if error.errors else {})
    return Answer(error.status, re.split("[\r\n]", error.message)[0], json.dumps(body).encode())


def answer(cluster: Cluster, node: str, request: HttpRequest) -> Answer:
    has_no_pmxcfs = cluster.state.lost.get(node) == "pmxcfs"
    result = Answer(500, NO_PMXCFS) if has_no_pmxcfs else _answer(cluster, node, request)
    if result.status == 401 or has_no_pmxcfs:
        time.sleep(cluster.state.timing["unauthorized"])
    return result


def _answer(cluster: Cluster, node: str, request: HttpRequest) -> Answer:
    try:
        _check_framing(request)
        caller = _caller(cluster, request)
    except ApiError as error:
        # Before the API's own code is reached, the body is the bare text. A 401 has none.
        return Answer(error.status, error.message, b"" if error.status == 401 else error.message.encode())
    try:
        data = cluster.handle(caller, request.method, request.path, _params(request), node)
    except ApiError as error:
        return refusal(error)
    body = {"data": data.items, "total": data.total} if isinstance(data, Page) else {"data": data}
    return Answer(200, "OK", json.dumps(body).encode())


def _check_framing(request: HttpRequest) -> None:
    if not request.target.startswith(f"{PREFIX}/"):
        raise ApiError(f"no such file '{request.target.partition('?')[0]}'")
    if "Transfer-Encoding" in request.headers:
        raise ApiError("chunked transfer encoding not supported", 501)
    if request.body and request.method not in ("POST", "PUT"):
        raise ApiError(f"Unexpected content for method '{request.method}'", 501)
    if len(request.body) > BODY_LIMIT:
        raise ApiError("for data too large", 501)
    if request.upload == {}:
        raise ApiError("upload failed")


def _caller(cluster: Cluster, request: HttpRequest) -> str:
    where = request.path.rstrip("/")
    if where == "/access/ticket" or (request.method, where) == ("GET", "/access/domains"):
        return ""
    headers, access = request.headers, cluster.state.access
    with cluster.state.locked():
        if token := re.fullmatch(r"PVEAPIToken[= ](.*)", headers.get("Authorization", "")):
            return access.token_caller(unquote(token[1]))
        if cookie := re.search(r"(?:^|;\s*)PVEAuthCookie=([^;]*)", headers.get("Cookie", "")):
            csrf = headers.get("CSRFPreventionToken")
            return access.ticket_caller(unquote(cookie[1]), csrf, writes=request.method != "GET")
    raise ApiError("No ticket", 401)


def _params(request: HttpRequest) -> dict[str, Any]:
    query = _form(request.target.partition("?")[2]) | (request.upload or {})
    if not request.body or request.headers.get_content_type() != "application/json":
        return query | _form(request.body.decode(errors="replace"))
    try:
        sent = json.loads(request.body)
    except ValueError as error:
        raise ApiError("malformed JSON string") from error
    if not isinstance(sent, dict):
        raise ApiError("Not a HASH reference")
    return query | dict(on_the_wire(sent))


def _form(encoded: str) -> dict[str, Any]:
    fields = parse_qs(encoded.replace(";", "&"), keep_blank_values=True)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
