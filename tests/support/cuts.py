"""Ends a run in this process as a killed controller would: from some request on, it sends nothing more."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any
from unittest.mock import patch

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.client import HttpClient
from support.modules import writes


class Cut(BaseException):
    """No handler of the product catches it."""


def cut_after(requests: int, run: Callable[[], Any]) -> bool:
    """Whether `run` wanted to send more than that many."""
    send, sent = HttpClient.send, count()

    def sending(client: HttpClient, *request: Any) -> Any:
        if next(sent) >= requests:
            raise Cut
        return send(client, *request)

    with patch.object(HttpClient, "send", sending), suppress(Cut):
        run()
        return False
    return True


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
    """Every request is cut at. Reads change nothing, so of the cuts between two writes only the first is yielded."""
    reset, marks, seen = _resetting(pve), [], set()
    for requests in each_cut(lambda: (reset(), marks.append(len(pve.requests()))), run):
        if (written := len(writes(pve, marks[-1]))) not in seen:
            seen.add(written)
            yield requests
