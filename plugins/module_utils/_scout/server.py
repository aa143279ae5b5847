"""The run's scout: one process that looks up Linux guests for all forks.

A fork would spend ten times as long on loading the API's libraries and on its TLS handshake as on the questions.
"""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from .._core.errors import Failure
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.session import Invocation, open_session
from .._pve.sharing import Sharing
from .._ssh.shared.wire import PeerGoneError, Wire
from .asking import Asking
from .linux import describe
from .search import search
from .target import AddressWish, Target


class Scout:
    def __init__(self) -> None:
        self._apis: dict[str, tuple[str, Api]] = {}
        self._warnings: list[str] = []  # it has no screen, so they go out with the next answer
        self._lock = threading.Lock()

    def serve(self, stream: socket.socket) -> None:
        with closing(Wire(stream)) as wire, suppress(PeerGoneError):
            question = wire.receive_message()
            try:
                wire.send_message(self._answer(question))
            except Failure as failure:
                wire.send_failure(failure)

    def close(self) -> None:
        """Its connections end with the process."""

    def _answer(self, question: Mapping[str, Any]) -> dict[str, Any]:
        api, patience, wish = self._api(question), question["patience"], question["wish"]
        asking = Asking(api, search(Cluster(api), Target(**question["target"]), patience), patience)
        found = describe(asking, wish and AddressWish(**wish), needs_key=question["needs_key"])
        with self._lock:
            warnings = [self._warnings.pop(0) for _line in range(len(self._warnings))]
        return {**found, "warnings": warnings}

    def _api(self, question: Mapping[str, Any]) -> Api:
        site, scope = json.dumps([question["settings"], question["broker"]], sort_keys=True), question["scope"]
        with self._lock:
            if site not in self._apis or self._apis[site][0] != scope:
                sharing = Sharing(Path(question["directory"]), scope)
                invocation = Invocation(
                    warn=self._warnings.append, broker_socket=lambda: str(question["broker"]), sharing=sharing
                )
                self._apis[site] = scope, open_session(question["settings"], invocation).cluster.api
            return self._apis[site][1]
