"""The HTTPS listener."""

import json
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from .cluster import Cluster
from .errors import ApiError
from .wire import Answer, HttpRequest, answer, discard_upload, read_body, refusal

_REQUESTS_PER_CONNECTION = 100


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster: Cluster, address: str, port: int, tls: ssl.SSLContext, log: Path | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), _Connection)
        nodes = cluster.state.nodes
        self.cluster = cluster
        self.node = next((name for name, node in nodes.items() if node.address == address), next(iter(nodes)))
        self.port: int = self.server_address[1]
        self._tls = tls
        self._log = log
        self._log_lock = threading.Lock()
        self._connections: set[socket.socket] = set()

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request.settimeout(30)
        self.cluster.outages.connections[self.node] += 1
        if self.cluster.outages.swallows(self.node):
            return
        # A client that distrusts the certificate, or goes away, is no fault of the server.
        with suppress(ssl.SSLError, ConnectionError, TimeoutError), self._tls.wrap_socket(request, True) as connection:
            self._connections.add(connection)
            try:
                _Connection(connection, client_address, self)
            finally:
                self._connections.discard(connection)

    def record(self, request: HttpRequest, status: int | None, size: int) -> None:
        if self._log:
            line = {"method": request.method, "path": request.path, "status": status, "bytes": size}
            with self._log_lock, self._log.open("a", encoding="utf-8") as log:
                log.write(json.dumps(line) + "\n")

    def close(self) -> None:
        # This wakes the loop, which would otherwise have to poll.
        self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server
    _served = 0

    def _serve(self) -> None:
        self.connection.settimeout(30)
        request = read_body(HttpRequest(self.command, self.path, self.headers, b""), self.rfile)
        self.close_connection |= request.upload is not None
        outages, node = self.server.cluster.outages, self.server.node
        trigger = outages.arrive(node, request.method)
        if trigger and not trigger.acted:
            trigger.strike()
        if trigger and trigger.late:
            socket.socket.shutdown(self.connection, socket.SHUT_RDWR)
            time.sleep(trigger.late)
            self._answer(request, trigger.strike)
        elif outages.swallows(node) or (trigger and not trigger.acted):
            discard_upload(request)
            self.close_connection = True
        else:
            self._answer(request, trigger and trigger.strike)

    def _answer(self, request: HttpRequest, strike: Callable[[], None] | None) -> None:
        cluster = self.server.cluster
        fault = cluster.faults.take(request.method, request.path)
        if fault is None or fault.drop == "after":
            result = answer(cluster, self.server.node, request)
        else:
            result = refusal(ApiError(fault.message or "injected failure", fault.status or 500))
        if result.status != 200:
            discard_upload(request)
        self.server.record(request, None if fault and fault.drop == "before" else result.status, len(result.body))
        if strike:
            strike()
        if cluster.outages.swallows(self.server.node) or strike or (fault and fault.drop):
            self.close_connection = True
        else:
            self._send(result)
            self.connection.settimeout(cluster.state.timing["keep_alive"])

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _send(self, result: Answer) -> None:
        self._served += 1
        self.close_connection |= result.status >= 400 or self._served >= _REQUESTS_PER_CONNECTION
        head = [
            f"HTTP/1.1 {result.status} {result.reason}",
            "Server: pve-api-daemon/3.0",
            f"Connection: {'close' if self.close_connection else 'Keep-Alive'}",
            f"Content-Length: {len(result.body)}",
            *(["Content-Type: application/json;charset=UTF-8"] if result.body.startswith(b"{") else []),
        ]
        self.wfile.write("\r\n".join([*head, "", ""]).encode() + result.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep quiet: requests go to the server's own log."""


def serve(cluster: Cluster, address: str, port: int, cert: Path, key: Path, log: Path | None = None) -> Server:
    """Answer in the background as the node that has this address, or as the first one."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    if log:
        log.touch()
    server = Server(cluster, address, port, tls, log)
    threading.Thread(target=server.serve_forever, args=(3600,), name="pveproxy", daemon=True).start()
    return server
