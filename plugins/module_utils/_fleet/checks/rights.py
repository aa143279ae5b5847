"""What a caller may do, worked out from one answer of GET /access/permissions."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from ..._core.errors import Failure
from ..._pve.privileges import PRIVILEGES
from .needs import PLAIN_BRIDGES, THE_VM, Grant

# The privileges that mean something below each top path.
_RELEVANT = {"vms": "VM.", "storage": "Datastore.", "sdn": "SDN.", "nodes": "Sys.", "mapping": "Mapping."}


@dataclass(frozen=True)
class Lack:
    """A grant that is missing, at the path where it is best given."""

    path: str
    any_of: tuple[str, ...]
    purpose: str
    fatal: bool


@dataclass(frozen=True)
class Rights:
    tree: Mapping[str, Mapping[str, int]]
    version: int
    identity: str

    def held(self, path: str) -> set[str]:
        """The answer has every path that any ACL names. Others inherit from the closest above that propagates."""
        if path in self.tree:
            return set(self.tree[path])
        while path != "/":
            path = path.rpartition("/")[0] or "/"
            if inherited := {name for name, propagates in self.tree.get(path, {}).items() if int(propagates)}:
                return inherited
        return set()

    def anywhere(self, privilege: str) -> bool:
        return any(privilege in held for held in self.tree.values())

    def lack(self, grant: Grant, vmid: int | None = None, pool: str | None = None) -> Lack | None:
        """`vmid` and `pool` are those of the VM that the grant is for. A new VM may have no id yet."""
        if grant.vlans:
            return self._lack_among(replace(grant, vlans=None), grant.vlans)
        rows = [PRIVILEGES.get(name) for name in grant.any_of]
        names = [row.any_of(self.version) if row else (name,) for row, name in zip(rows, grant.any_of, strict=True)]
        any_of = tuple(name for group in names for name in group)
        if any(self.held(path).intersection(any_of) for path in self._paths(grant.path, vmid, pool)):
            return None
        return Lack(self._best_path(grant.path, vmid, pool), any_of, PRIVILEGES[grant.any_of[0]].purpose, grant.fatal)

    def denial(self, lack: Lack, all_lacks: Collection[Lack]) -> Failure:
        """One command mends every lack on a path."""
        missing = {each.any_of[0] for each in all_lacks if each.path == lack.path and each.fatal >= lack.fatal}
        return Failure(
            "permission_denied",
            f"{self.identity} lacks {lack.any_of[0]} on {lack.path}, which is needed to {lack.purpose}.",
            fix=self._granting(lack.path, missing),
        )

    def _lack_among(self, of_bridge: Grant, vlans: range) -> Lack | None:
        """The VLANs that no ACL names all inherit from the bridge, so one of them speaks for the rest."""
        named = {path.rpartition("/")[2] for path in self.tree if path.startswith("/sdn/")}
        others = [vlan for vlan in map(str, vlans) if vlan not in named]
        for vlan in (*others[:1], *(vlan for vlan in map(str, vlans) if vlan in named)):
            if lack := self.lack(replace(of_bridge, path=f"{of_bridge.path}/{vlan}")):
                return replace(lack, path=of_bridge.path) if vlan in others and len(others) > 1 else lack
        return None

    def _paths(self, path: str, vmid: int | None, pool: str | None) -> Iterator[str]:
        if path == THE_VM:
            yield f"/vms/{vmid or 'new'}"
            yield from [f"/pool/{pool}"] if pool else []
            return
        yield path
        if path.startswith(PLAIN_BRIDGES):
            # An SDN vnet is under its zone, which the nodes' listings do not tell.
            zones = {"/".join(each.split("/")[:4]) for each in self.tree if each.startswith("/sdn/zones/")}
            yield from (zone + path.removeprefix(PLAIN_BRIDGES) for zone in zones)

    def _best_path(self, path: str, vmid: int | None, pool: str | None) -> str:
        if path != THE_VM:
            return path.replace("/vms/new", "/vms")
        if pool and not self.held("/vms/new"):
            return f"/pool/{pool}"
        return f"/vms/{vmid}" if self.held(f"/vms/{vmid}") != self.held("/vms/new") else "/vms"

    def _granting(self, path: str, missing: set[str]) -> str:
        """An ACL entry replaces what its path inherits, so the new role repeats what is held there."""
        prefix = _RELEVANT.get(path.split("/")[1], "")
        privileges = ",".join(sorted({*missing, *(name for name in self.held(path) if name.startswith(prefix))}))
        role = f"Drawbridge-{hashlib.sha256(privileges.encode()).hexdigest()[:6]}"
        user, _bang, token = self.identity.partition("!")
        grantees = [*(["--users", user] if user != "root@pam" else []), *(["--tokens", self.identity] if token else [])]
        acl = shlex.join(["pveum", "acl", "modify", path, *grantees, "--roles", role])
        return f"Add it to the role that applies there, or run: pveum role add {role} --privs {privileges}; {acl}"


def no_rights(identity: str) -> Failure:
    user, _bang, token = identity.partition("!")
    tokens = ["--tokens", identity] if token else ["--users", user]
    separated = " A token with privilege separation has only what both it and its user are granted." if token else ""
    shared = (
        f" Or give it its user's rights: {shlex.join(['pveum', 'user', 'token', 'modify', user, token])} --privsep 0"
    )
    return Failure(
        "no_privileges",
        f"{identity} has no privileges at all, so Proxmox VE shows it an empty cluster.{separated}",
        fix=f"Run the role drawbridge.proxmox.access, or grant a role: pveum acl modify / {shlex.join(tokens)} "
        f"--roles <role>.{shared if token else ''}",
    )
