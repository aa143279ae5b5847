"""Call a module against the simulator.

By default its function is called as the action plugin does it, without starting Ansible. MODULE_PATH=process or
MODULE_PATH=async sends the same calls through ansible-playbook to a module in its own process, at seconds each.
"""

import os
import shlex
from collections.abc import Mapping
from typing import Any

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import Module, execute
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from support.ansible import task

PATHS = {
    "action": {},
    "process": {"vars": {"proxmox_in_process": False}},
    "async": {"async": 120, "poll": 1},
}
MODULE_PATH = os.environ.get("MODULE_PATH")

in_this_process = pytest.mark.skipif(bool(MODULE_PATH), reason="It patches or times the client, or makes many calls")
# For what differs: privileges, config keys and their locking, tags, starts within a task and wordings.
both_versions = pytest.mark.parametrize("pve", [8, 9], indirect=True, ids=["pve8", "pve9"])


def call(module: Module, env: Mapping[str, str], /, *, check: bool = False, **options: Any) -> dict[str, Any]:
    """The result always has the diff, and the warnings under `warnings`."""
    if MODULE_PATH:
        # Ansible refuses async in check mode.
        keywords = {**PATHS["process" if check else MODULE_PATH], "diff": True}
        return {"warnings": [], **task(env, module.name, check=check, keywords=keywords, **options)}
    warnings: list[str] = []
    given = {**options, **resolve_settings(options, {}, env)}
    return {**execute(module, given, Invocation(check, True, warnings.append)), "warnings": warnings}


def vm(site: Any, /, **options: Any) -> dict[str, Any]:
    """Run the vm module on a lab or a standalone simulator, and expect success."""
    result = call(VM, site.env, **options)
    assert not result.get("failed"), result["msg"]
    return result


def vm_failure(site: Any, /, **options: Any) -> dict[str, Any]:
    result = call(VM, site.env, **options)
    assert result.get("failed"), result
    assert result["cause"] and result["fix"]
    return result


def requests_since(lab, mark):
    """Without those that only open a connection, of which a plan has one for each VM, up to a limit."""
    paths = [each["path"] for each in lab.requests()[mark:]]
    assert paths.count("/access/domains") < 16
    return len(paths) - paths.count("/access/domains")


def writes(site: Any, since: int = 0) -> list[str]:
    """The requests that can change something, from position `since` of the log."""
    requests = [f"{each['method']} {each['path']}" for each in site.requests()[since:] if each["method"] != "GET"]
    return [request for request in requests if request != "POST /access/ticket"]


def config_of(site: Any, result: Mapping[str, Any], **params: Any) -> dict[str, Any]:
    """The config of the VM in a module's result, read out of band."""
    return site.cluster.call("GET", f"/nodes/{result['node']}/qemu/{result['vmid']}/config", **params)


def guests(site: Any) -> list[dict[str, Any]]:
    """Every VM but the lab's templates, with live names."""
    nodes = [entry["node"] for entry in site.cluster.call("GET", "/nodes") if entry["status"] == "online"]
    found = [{**each, "node": node} for node in nodes for each in site.cluster.call("GET", f"/nodes/{node}/qemu")]
    return sorted((each for each in found if int(each["vmid"]) < 9000), key=lambda each: int(each["vmid"]))


def token_in(file: Any) -> dict[str, str]:
    """The variables in the file that the role access writes."""
    return dict(word.split("=", 1) for word in shlex.split(file.read_text(), comments=True) if word != "export")
