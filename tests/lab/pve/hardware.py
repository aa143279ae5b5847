"""What the nodes are built of: their memory, and the devices that the cluster's mappings name."""

from dataclasses import dataclass, field
from typing import Any

from .state import State

_MEMORY = 256 << 30


@dataclass
class Hardware:
    memory: dict[str, int] = field(default_factory=dict)  # bytes, of the nodes that differ from the rest
    mappings: dict[str, dict[str, dict[str, Any]]] = field(default_factory=lambda: {"pci": {}, "usb": {}})

    def memory_of(self, node: str) -> int:
        return self.memory.get(node, _MEMORY)


def hardware_of(state: State) -> Hardware:
    hardware: Hardware = vars(state).setdefault("hardware", Hardware())
    return hardware
