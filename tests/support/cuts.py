"""Ends a run in this process as a killed controller would: from some request on, it sends nothing more."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any
from unittest.mock import patch

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.client import HttpClient


class Cut(BaseException):
    """No handler of the product catches it."""


def _cut_when(is_due: Callable[[list[str]], bool], run: Callable[[], Any]) -> int | None:
    """`is_due` gets the methods of the requests so far. Returns their number, or None if `run` got to its end."""
    send, sent = HttpClient.send, list[str]()

    def sending(client: HttpClient, method: str, *request: Any) -> Any:
        if is_due(sent):
            raise Cut
        sent.append(method)
        return send(client, method, *request)

    with patch.object(HttpClient, "send", sending), suppress(Cut):
        run()
        return None
    return len(sent)


def cut_after(requests: int, run: Callable[[], Any]) -> bool:
    """Whether `run` wanted to send more than that many."""
    return _cut_when(lambda sent: len(sent) >= requests, run) is not None


def each_cut(set_up: Callable[[], Any], run: Callable[[], Any]) -> Iterator[int]:
    """Sets up and cuts `run` after one request more each time, until it gets to its end."""
    for requests in count(1):
        set_up()
        if not cut_after(requests, run):
            return
        yield requests


def _resetting(pve):
    """A function that makes the cluster as it is now, and forgets its tasks."""
    state = pve.cluster.state
    saved = copy.deepcopy((state.vms, state.storages._volumes))

    def reset():
        with state.locked():
            state.changed.wait_for(lambda: all(task.result for task in state.tasks.values()) and not state.ha_at_work)
            state.vms, state.storages._volumes = copy.deepcopy(saved)
            state.tasks.clear()

    return reset


def between_writes(pve, run):
    """Cuts `run` after each of its writes in turn. Reads change nothing, so no other cut leaves another state."""
    reset = _resetting(pve)
    for written in count():
        reset()
        requests = _cut_when(lambda sent, written=written: len(sent) - sent.count("GET") >= written, run)
        if requests is None:
            return
        yield requests
