import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import requests

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure


def fails(code: str, action: Callable[..., object], *arguments: Any) -> Failure:
    with pytest.raises(Failure) as caught:
        action(*arguments)
    assert caught.value.code == code, caught.value
    return caught.value


def post(proxy: str | None, url: str, body: bytes = b"hello") -> bytes:
    assert proxy
    with requests.Session() as session:
        session.trust_env = False
        return session.post(url, data=body, proxies={"http": proxy, "https": proxy}, timeout=30).content


def server_name(remote: Any) -> str:
    return remote.run("echo $SERVER")[1].decode().strip()


def processes_naming(directory: Path) -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(directory) in (entry / "cmdline").read_bytes().split(b"\0"):
                found.append(int(entry.name))
        except OSError:
            continue
    return found
