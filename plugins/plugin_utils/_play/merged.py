"""A host's variables as the Windows roles read them, which know of no layers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from ...module_utils._pve.session import Session, open_session
from .._controller.clusters.roll_call import with_declared_settings
from .._controller.layers import layer_names, merge_layers
from .._controller.own_action import OwnAction

_VM = "provision_vm"


class MergedVariables(Mapping[str, Any]):
    """provision_vm has its layers laid over it, and is None without any. They are worked out only if it is read."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables

    def __getitem__(self, name: str) -> Any:
        return self._vm if name == _VM else self._variables[name]

    def __contains__(self, name: object) -> bool:
        return name == _VM or name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._variables, _VM]))

    def __len__(self) -> int:
        return len(list(iter(self)))

    @cached_property
    def _vm(self) -> dict[str, Any] | None:
        declared = any(self._variables[name] is not None for name in layer_names(self._variables))
        return merge_layers(self._variables).options if declared else None


class WindowsAction(OwnAction):
    """It reads its role's variables itself: Ansible may print a task's options."""

    _supports_check_mode = True

    @cached_property
    def declared(self) -> MergedVariables:
        return MergedVariables(self.variables)

    def open_session(self) -> Session:
        return open_session(self.settings(with_declared_settings(self.variables)), self.invocation)

    def tell(self, line: str) -> None:
        self.invocation.progress(line)
