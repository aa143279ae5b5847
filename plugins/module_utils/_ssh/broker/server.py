"""Owns every SSH connection of a run, and answers the requests of its tasks."""

from __future__ import annotations

import base64
import contextlib
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ..._core.errors import Failure
from ..shared.hops import Resolver, Stage, describe_stages, name_last
from ..shared.route import Route, route_from_json
from ..shared.wire import DATA, END, PeerGoneError, Wire
from .commands import relay
from .files import check_room, check_writable, list_files, read_files, remove_files, write_files
from .identity import host_name
from .link import Link
from .pool import LinkPool
from .proxy import ProxyServer
from .sftp import Sftp
from .transfers import download, upload
from .tunnels import Tunnels
from .ways import Ways

T = TypeVar("T")


@dataclass(frozen=True)
class _Call:
    wire: Wire
    route: Route
    arguments: Mapping[str, Any]
    resolver: Resolver

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.resolver.stages(self.route)


class Broker:
    def __init__(self) -> None:
        self._resolver = Resolver()
        self._pool = LinkPool()
        self._ways = Ways(self._pool)
        self._tunnels = Tunnels(self._ways)
        self._proxy_server = ProxyServer(self._tunnels)
        self._operations: dict[str, Callable[[_Call], Any]] = {
            "describe": lambda call: describe_stages(call.stages),
            "describe_tunnel": lambda call: str(self._resolver.tunnel(call.route) or ""),
            "resolve": self._resolve,
            "connect": self._connect,
            "identify": self._identify,
            "reset": lambda call: self._ways.reset(call.stages),
            "proxy": self._proxy,
            "explain": self._explain,
            "outage": self._outage,
            "detoured": lambda call: self._ways.detoured(call.stages, call.arguments["since"]),
            "news": lambda _call: self._ways.news(),
            "run": self._run,
            "read": self._read,
            "list": lambda call: self._with_sftp(call, lambda sftp: list_files(sftp, call.arguments["path"])),
            "write": self._write,
            "remove": lambda call: self._with_sftp(call, lambda sftp: remove_files(sftp, call.arguments["paths"])),
            "probe": lambda call: self._with_sftp(call, lambda sftp: check_writable(sftp, call.arguments["path"])),
            "fits": lambda call: self._with_sftp(call, lambda sftp: check_room(sftp, **call.arguments)),
            "upload": self._upload,
            "download": self._download,
            "avoid_sftp": self._avoid_sftp,
            "name": lambda call: name_last(self._ways.current(call.stages)),
        }

    def serve(self, stream: socket.socket) -> None:
        """Answer the one request that arrives on the stream."""
        with contextlib.closing(Wire(stream)) as wire, contextlib.suppress(PeerGoneError):
            request = wire.receive_message()
            try:
                call = _Call(wire, route_from_json(request["route"]), request["arguments"], self._resolver)
                wire.send_message(self._operations[request["operation"]](call))
            except Failure as failure:
                wire.send_failure(failure)

    def close(self) -> None:
        self._proxy_server.close()
        self._tunnels.close()
        self._pool.close()

    def _connect(self, call: _Call) -> None:
        self._ways.link(call.stages)

    def _identify(self, call: _Call) -> str | None:
        return self._ways.using(call.stages, lambda link: host_name(link, call.arguments["name"]))

    def _resolve(self, call: _Call) -> tuple[str, list[str]]:
        hop = self._resolver.chain(call.route)[-1]
        return hop.host, [hop.user, str(hop.port), *hop.identities.files]

    def _proxy(self, call: _Call) -> str | None:
        tunnel = self._resolver.tunnel(call.route)
        if tunnel and tunnel.stages:
            self._ways.link(tunnel.stages)
        return self._proxy_server.authority(tunnel) if tunnel else None

    def _explain(self, call: _Call) -> dict[str, str] | None:
        tunnel = self._resolver.tunnel(call.route)
        failure = tunnel and self._tunnels.last_failure(tunnel, call.arguments["host"], call.arguments["port"])
        return failure.as_result() if failure else self._outage(call)

    def _outage(self, call: _Call) -> dict[str, str] | None:
        tunnel = self._resolver.tunnel(call.route)
        failure = self._pool.outage(self._ways.current(tunnel.stages)) if tunnel and tunnel.stages else None
        return failure.as_result() if failure else None

    def _run(self, call: _Call) -> int:
        # Only opening the session is tried again: a command must never run twice.
        with contextlib.ExitStack() as stack:
            link, channel = self._ways.using(call.stages, lambda link: (link, stack.enter_context(link.session())))
            if not call.wire.is_connected():
                raise PeerGoneError
            return relay(link, channel, call.wire, call.arguments["command"], terminal=call.arguments["terminal"])

    def _with_sftp(self, call: _Call, work: Callable[[Sftp], T]) -> T:
        def on(link: Link) -> T:
            with link.sftp() as sftp:
                return work(sftp)

        return self._ways.using(call.stages, on)

    def _read(self, call: _Call) -> dict[str, Any]:
        found = self._with_sftp(call, lambda sftp: read_files(sftp, call.arguments["paths"]))
        return {path: file and [base64.b64encode(file[0]).decode(), file[1]] for path, file in found.items()}

    def _write(self, call: _Call) -> None:
        files = {path: base64.b64decode(content) for path, content in call.arguments["files"].items()}
        self._with_sftp(call, lambda sftp: write_files(sftp, files, call.arguments["mode"], call.wire.is_connected))

    def _upload(self, call: _Call) -> None:
        with self._sftp_unless_avoided(call) as sftp:
            upload(sftp, call.arguments["path"], call.arguments["mode"], call.wire.blocks())

    def _download(self, call: _Call) -> None:
        with self._sftp_unless_avoided(call) as sftp:
            download(sftp, call.arguments["path"], lambda data: call.wire.send(DATA, data))
        call.wire.send(END)

    def _avoid_sftp(self, call: _Call) -> None:
        self._ways.link(call.stages).avoids_sftp = True

    def _sftp_unless_avoided(self, call: _Call) -> contextlib.AbstractContextManager[Sftp]:
        link = self._ways.link(call.stages)
        if link.avoids_sftp:
            raise link.without_sftp("it failed earlier in this run")
        return link.sftp()
