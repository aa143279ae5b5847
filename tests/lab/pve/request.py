"""A request as its handler sees it."""

from dataclasses import dataclass
from typing import Any

from .access import ROOT
from .errors import bad_parameters, forbidden
from .state import State
from .vm import Vm


@dataclass(frozen=True)
class Request:
    state: State
    caller: str
    params: dict[str, Any]  # strings, or lists of them, as on the wire
    answering_node: str
    by_ha: bool = False  # whether the HA manager makes it, which is then not asked

    @property
    def offline_nodes(self) -> set[str]:
        """As the answering node sees it."""
        if self.state.lost.get(self.answering_node) == "quorum":
            return self.state.nodes.keys() - {self.answering_node}
        return self.state.offline

    @property
    def node(self) -> str:
        return str(self.params["node"])

    @property
    def vmid(self) -> int:
        return int(self.params["vmid"])

    @property
    def is_root(self) -> bool:
        """Root's own tokens are not root."""
        return self.caller == ROOT

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.params[name] == "1") if name in self.params else default

    def vm(self) -> Vm:
        return self.state.vm(self.node, self.vmid)

    def unlocked_vm(self) -> Vm:
        vm = self.vm()
        if not self.flag("skiplock"):
            vm.check_lock()
        return vm

    def may(self, path: str, *any_of: str) -> bool:
        return not self.state.access.privileges(self.caller, path).keys().isdisjoint(any_of)

    def require(self, path: str, *any_of: str) -> None:
        if not self.may(path, *any_of):
            raise forbidden(f"{path}, {'|'.join(any_of)}")

    def require_on_vm(self, *any_of: str) -> None:
        """A VM that is being created into a pool is judged by that pool too."""
        if not ("pool" in self.params and self.may(f"/pool/{self.params['pool']}", *any_of)):
            self.require(f"/vms/{self.params['vmid']}", *any_of)

    def only_root(self, *options: str) -> None:
        for option in options:
            if self.params.get(option, "0") != "0" and not self.is_root:
                raise bad_parameters({option: "Only root may use this option."})
