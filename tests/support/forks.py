"""Call modules as the forks of one run do, which share answers through a directory."""

from pathlib import Path
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import parse_login, resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.api import Api
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.cluster import Cluster
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.sharing import Sharing
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import Module, execute, validate
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM


def fork(site: Any, run: Path, task: str, module: Module = VM, /, *, check: bool = False, **options: Any) -> Any:
    warnings: list[str] = []
    invocation = Invocation(check, True, warnings.append, sharing=Sharing(run, task))
    return {**execute(module, {**options, **resolve_settings(options, {}, site.env)}, invocation), "warnings": warnings}


def cluster_of(site: Any, run: Path | None = None, task: str = "") -> Cluster:
    params = validate(VM, resolve_settings({}, {}, site.env))
    return Cluster(Api(parse_login(params), Gateway(params), Sharing(run, task)))


def confine_to_pool(site: Any, pool: str) -> None:
    """Switch to a token with the rights that docs/how-to/token.md gives for one pool."""
    site.cluster.call("POST", "/pools", poolid=pool)
    token, secret = site.cluster.add_token(None, f"/pool/{pool}")
    for path in ("/vms/9000", "/storage", "/sdn/zones/localnetwork"):
        site.cluster.grant(token, None, path)
    site.env.update(PROXMOX_TOKEN_ID=token, PROXMOX_TOKEN_SECRET=secret)


def guest_reads(site: Any, since: int) -> list[str]:
    """The reads of a VM's config, from position `since` of the log."""
    paths = (each["path"] for each in site.requests()[since:] if each["method"] == "GET")
    return [path for path in paths if path.endswith(("/pending", "/config"))]
