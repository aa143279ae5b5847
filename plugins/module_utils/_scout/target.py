"""Which VM a host stands for, and which of its addresses it would rather have."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    vmid: int | None
    name: str | None
    windows: bool = False  # as far as the variables tell
    uuid: str | None = None
    owner: str | None = None  # with one, the name does not lead to another owner's VM
    former: str | None = None  # the name that it has until `up` renames it
    node: str | None = None  # where to look first
    is_declared: bool = False  # then an id does not lead to another owner's VM either

    def __str__(self) -> str:
        return self.name or f"VM {self.vmid}"


@dataclass(frozen=True)
class AddressWish:
    declared: list[str]  # Windows may have its static addresses nowhere in the VM's config
    awaited: str  # wait_for_address


def is_final(code: str) -> bool:
    """Whether a failure shows that the VM is not there, so that whatever answers at its address is another machine."""
    return code.startswith(("vm_", "vmid_")) and code != "vm_locked"
