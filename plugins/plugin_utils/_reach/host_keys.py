"""What vouches for the host key of a guest whose agent does not."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ansible.utils.display import Display

from ...module_utils._core.errors import Failure
from ...module_utils._ssh.broker.known_hosts import entries_for
from ...module_utils._ssh.shared.hops import Resolver
from ...module_utils._ssh.shared.route import Endpoint, parse_route
from .._controller import first_use
from .host import GuestHost

# AWX turns checking off for every job.
_CHECKED = {"host_key_checking": True}


@dataclass(frozen=True)
class Unpinned:
    """Each method returns options of the connection."""

    host: GuestHost
    endpoint: Endpoint
    guest: Mapping[str, Any]  # what the scout found, if anything

    def after(self, failure: Failure) -> dict[str, Any]:
        """A key that could not be read is never trusted on sight, unless the inventory itself says so."""
        options = {} if self.endpoint.host_keys else self._as_before()
        if options is None:
            raise Failure(
                failure.code,
                f"The host key of {self.host.name} cannot be read, and known_hosts has none for it. {failure.cause}",
                fix=f"{failure.fix} Or pin the key in proxmox_host_keys.",
            )
        Display().warning(f"{self.host.name} is reached as its inventory and known_hosts say. {failure.cause}")
        return options

    def without_agent(self) -> dict[str, Any]:
        guest, address = self.guest, self.endpoint.host
        if (options := self._as_before()) is not None:
            return options
        if guest["has_a_stranger"]:
            return _CHECKED
        is_ours = guest["alias"] and (self.host.is_declared or guest["is_marked"])
        if not is_ours or first_use.is_forbidden(address, self._variable):
            return {}
        Display().warning(f"{guest['label']} has no guest agent, so the first host key seen at {address} is trusted.")
        return {"more_args": first_use.arguments(guest["alias"], accepts=True)}

    def _as_before(self) -> dict[str, Any] | None:
        """By the inventory's own policy, or by a key that is known."""
        if self.host.has(*first_use.HOST_KEY_VARIABLES):
            return {}
        is_known, alias = self._known_hosts(), self.guest.get("alias")
        if alias and is_known(alias):
            return {**_CHECKED, "more_args": first_use.arguments(alias, accepts=False)}
        return _CHECKED if is_known(None) else None

    def _known_hosts(self) -> Callable[[str | None], bool]:
        """Whether they have a name, or else the one that the connection would look for."""
        hop = Resolver().chain(replace(parse_route(self.host.own_settings, None), target=self.endpoint))[-1]
        return lambda name: any(one.marker != "@revoked" for one in entries_for(name or hop.known_as, hop.trust.files))

    def _variable(self, name: str) -> Any:
        return self.host.variables[name] if self.host.has(name) else None
