"""A VM's tags. Proxmox turns them to lower case, unless the datacenter's tag style says that case matters."""

from __future__ import annotations

from ..api import Api


def case_matters(api: Api, *tags: str) -> bool:
    """Whether these texts must keep their case. The cluster is asked only if one of them has a capital."""
    if all(text == text.lower() for text in tags):
        return False
    style = api.sharing.answer("tag style", lambda: api.get("cluster/options").get("tag-style", {}))
    return bool(int(style.get("case-sensitive", 0)))
