"""A node's certificates. Any user may read them."""

from typing import Any

from ..request import Request
from ..routes import route


@route("GET", "/nodes/{node}/certificates/info")
def certificates(request: Request) -> list[dict[str, Any]]:
    """Of the three that Proxmox lists, only the cluster's authority is simulated."""
    return [{"filename": "pve-root-ca.pem", "fingerprint": request.state.authority.hex(":").upper()}]
