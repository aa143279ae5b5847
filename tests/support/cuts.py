"""Ends a run in this process as a killed controller would: from some request on, it sends nothing more."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any
from unittest.mock import patch

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.client import HttpClient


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
