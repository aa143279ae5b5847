"""What can stand between the controller and the API: a reverse proxy, and the forward proxy of https_proxy."""

import http.client
import re
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab.pve.certificate import make_certificate

Reply = tuple[int, dict[str, str], bytes]


def page(status: int, **headers: str) -> Reply:
    """An answer of the proxy's own."""
    return status, {"Content-Type": "text/html", **headers}, f"<html><h1>{status}</h1></html>".encode()


class ReverseProxy(ThreadingHTTPServer):
    """Sends only the standard reason phrases, as Caddy and Traefik do."""

    def __init__(self, env: Mapping[str, str], directory: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Relaying)
        directory.mkdir()
        ca, cert, key = make_certificate(directory, ["127.0.0.1"])
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(cert, key)
        self.upstream = (env["PROXMOX_HOST"], int(env["PROXMOX_PORT"]))
        self.upstream_tls = ssl.create_default_context(cafile=env["PROXMOX_CA_PATH"])
        self.env = {
            **env,
            "PROXMOX_HOST": "127.0.0.1",
            "PROXMOX_PORT": str(self.server_port),
            "PROXMOX_CA_PATH": str(ca),
        }
        self.seen: list[str] = []
        # Given the request's line and a way to pass it on. None cuts the connection in the middle of a TLS record.
        self.answer: Callable[[str, Callable[[], Reply]], Reply | None] = lambda _request, forward: forward()

    def fail(self, pattern: str, *replies: Reply | None, after_forwarding: bool = False) -> None:
        """Give the next requests that match these replies."""
        left, usual = list(replies), self.answer

        def answer(request: str, forward: Callable[[], Reply]) -> Reply | None:
            if not (left and re.search(pattern, request)):
                return usual(request, forward)
            if after_forwarding:
                forward()
            return left.pop(0)

        self.answer = answer

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as connection:
            super().finish_request(connection, client_address)


class _Relaying(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ReverseProxy

    def _relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

        def forward() -> Reply:
            with closing(http.client.HTTPSConnection(*self.server.upstream, context=self.server.upstream_tls)) as api:
                api.request(self.command, self.path, body or None, dict(self.headers))
                answer = api.getresponse()
                return answer.status, {"Content-Type": answer.getheader("Content-Type", "text/plain")}, answer.read()

        self.server.seen.append(request := f"{self.command} {self.path.removeprefix('/api2/json')}")
        if (reply := self.server.answer(request, forward)) is None:
            socket.socket.sendall(self.connection, b"\x17\x03\x03\x00\x20" + bytes(32))
            self.close_connection = True
            return
        status, headers, content = reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = _relay

    def log_message(self, *_arguments: Any) -> None:
        pass


class ForwardProxy(socketserver.ThreadingTCPServer):
    """Takes CONNECT, for one port of 127.0.0.1."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self._port = port

    def finish_request(self, request: Any, client_address: Any) -> None:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (data := request.recv(4096)):
            head += data
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            (upward := threading.Thread(target=_pump, args=(request, server), daemon=True)).start()
            _pump(server, request)
            upward.join(5)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def serving(server: Any) -> Iterator[Any]:
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
