"""The API alone, for tests that need neither SSH nor the rest of the lab."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..journal import Journal
from ..machine import Hypervisor
from .certificate import make_certificate
from .cluster import Cluster
from .server import serve
from .state import NodeSpec

_ADDRESS = "127.0.0.1"
_LOG = "api.jsonl"


@dataclass(frozen=True)
class Standalone:
    cluster: Cluster
    env: dict[str, str]
    root_password: str
    requests: Journal


@contextmanager
def standalone(directory: Path, version: int = 9, hypervisor: Hypervisor | None = None) -> Iterator[Standalone]:
    """Serve three nodes on a free port. A node's snippets are in `directory`/nodes/NAME/snippets."""
    nodes = [NodeSpec(name, _ADDRESS, directory / "nodes" / name) for name in ("pve1", "pve2", "pve3")]
    password, log = secrets.token_urlsafe(12), directory / _LOG
    cluster = Cluster(
        version,
        nodes,
        local_path="/var/lib/vz",
        shared_dir=directory / "shared",
        root_password=password,
        hypervisor=hypervisor,
    )
    token_id, secret = cluster.add_token()
    user, _separator, token_name = token_id.partition("!")
    ca, cert, key = make_certificate(directory, [_ADDRESS, "localhost"])
    with closing(cluster), closing(serve(cluster, _ADDRESS, 0, cert, key, log)) as server:
        env = {
            "PROXMOX_HOST": _ADDRESS,
            "PROXMOX_PORT": str(server.port),
            "PROXMOX_USER": user,
            "PROXMOX_TOKEN_ID": token_name,
            "PROXMOX_TOKEN_SECRET": secret,
            "PROXMOX_CA_PATH": str(ca),
        }
        yield Standalone(cluster, env, password, Journal(log))


@contextmanager
def every_node(site: Standalone) -> Iterator[Standalone]:
    """The same cluster, with a port and a certificate for each node, and all three in PROXMOX_HOST."""
    authority = Path(site.env["PROXMOX_CA_PATH"])
    hosts = [f"{_ADDRESS}:{site.env['PROXMOX_PORT']}"]
    with ExitStack() as stack:
        for node in list(site.cluster.state.nodes)[1:]:
            ca, cert, key = make_certificate(authority.parent / f"tls-{node}", [_ADDRESS])
            authority.write_text(authority.read_text() + ca.read_text())
            server = stack.enter_context(closing(serve(site.cluster, _ADDRESS, 0, cert, key, authority.parent / _LOG)))
            server.node = node
            hosts.append(f"{_ADDRESS}:{server.port}")
        yield replace(site, env=site.env | {"PROXMOX_HOST": ",".join(hosts)})
