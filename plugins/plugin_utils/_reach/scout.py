"""Puts a question to the run's scout, which is started for the first."""

from __future__ import annotations

import time
from contextlib import closing
from dataclasses import asdict
from typing import Any

from ansible.utils.display import Display

from ...module_utils._core.errors import Failure
from ...module_utils._ssh.client import connect_unix
from ...module_utils._ssh.shared.wire import PeerGoneError, Wire
from .._controller.broker import broker_socket, run_directory, scout_socket
from .._controller.changes import since_the_last_change
from .host import GuestHost

_FIRST_WORD_SECONDS, _NEXT_WORD_SECONDS = 5, 30


def ask_scout(host: GuestHost, patience: float, *, needs_address: bool, needs_key: bool) -> dict[str, Any]:
    question = {
        "settings": host.settings,
        "target": asdict(host.target),
        "wish": asdict(host.wish) if needs_address else None,
        "needs_key": needs_key,
        "patience": patience,
        "broker": broker_socket(),
        "directory": str(run_directory()),
        "scope": since_the_last_change(),
    }
    try:
        return _exchange(host, question)
    except PeerGoneError:
        raise Failure(
            "broker_lost",
            "The process that looks up this run's guests ended in the middle of a request.",
            fix="Run again. If it recurs, check whether the controller is short of memory.",
        ) from None


def _exchange(host: GuestHost, question: dict[str, Any]) -> dict[str, Any]:
    if not (stream := connect_unix(scout_socket())):
        raise PeerGoneError
    with closing(Wire(stream)) as wire:
        wire.send_message(question)
        started, pause = time.monotonic(), _FIRST_WORD_SECONDS
        while not wire.has_frame_within(pause):
            host.tell(f"Waiting for Proxmox VE and the guest agent ({time.monotonic() - started:.0f} s)")
            pause = _NEXT_WORD_SECONDS
        answer = dict(wire.receive_message())
    for line in answer.pop("warnings"):
        Display().warning(line)
    return answer
