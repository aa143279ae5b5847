"""How a template shows that its build is under way."""

from __future__ import annotations

from .mark import image_of, notes_of
from .model import Vm

BUILDING = "Not ready: drawbridge.proxmox is building this template"


def is_template_or_becoming_one(vm: Vm) -> bool:
    """The image is in the mark before the note is taken away."""
    return vm.template or BUILDING in notes_of(vm) or image_of(vm) is not None
