"""What the nodes are built of: their memory, and the devices that the cluster's mappings name."""

from dataclasses import dataclass, field
from typing import Any

_MEMORY = 256 << 30


@dataclass
class Hardware:
    memory: dict[str, int] = field(default_factory=dict)  # bytes, of the nodes that differ from the rest
    mappings: dict[str, dict[str, dict[str, Any]]] = field(default_factory=lambda: {"pci": {}, "usb": {}})

    def memory_of(self, node: str) -> int:
        return self.memory.get(node, _MEMORY)
