"""How large and how deep cloud-init data may be. Each check stops at the limit, so it is quick whatever it is given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..._core.errors import Failure

# Proxmox VE reads no more of a snippet, and puts no more on its drive. An ISO has the same, so a VM can switch.
LARGEST = 2**20
LARGEST_TOGETHER = 3 * 2**20
# Ansible, PyYAML and cloud-init all recurse, and Python's stack ends at a few times this.
DEEPEST = 64


def check_size(option: str, size: int) -> None:
    if size > LARGEST:
        raise Failure(
            "user_data_too_large",
            f"cloud_init.{option} comes to more than 1 MiB ({LARGEST} bytes), once it is unpacked, has its YAML "
            "aliases written out and is encoded for the guest.",
            fix="Let the guest download the large parts, or copy them with a task.",
        )


def check_total(sizes: Iterable[int]) -> None:
    if sum(sizes) > LARGEST_TOGETHER:
        raise Failure(
            "user_data_too_large",
            f"The data in cloud_init comes to more than 3 MiB ({LARGEST_TOGETHER} bytes) in all.",
            fix="Let the guest download the large parts, or copy them with a task.",
        )


def too_deep(option: str) -> Failure:
    return Failure(
        "user_data_too_deep",
        f"cloud_init.{option} is nested more than {DEEPEST} levels deep.",
        fix="Look for a YAML alias or a variable that is used inside itself. Put a deep document in as text.",
    )


def check_value(option: str, value: object) -> None:
    """A value that occurs twice counts twice. The size is the least that it can take once it is written."""
    size, waiting = 0, [(value, 1)]
    while waiting:
        each, depth = waiting.pop()
        if isinstance(each, (Mapping, list, tuple)):
            if depth > DEEPEST:
                raise too_deep(option)
            size += 2 * len(each)
            check_size(option, size)
            inner = (*each, *each.values()) if isinstance(each, Mapping) else each
            waiting += ((item, depth + 1) for item in inner)
        else:
            size += len(each) if isinstance(each, (str, bytes)) else 1
    check_size(option, size)


def check_events(option: str, events: Iterable[Any]) -> None:
    """The same for a YAML parser's events. Loading comes too late: it recurses, and copies what `<<` names."""
    anchors: dict[str | None, tuple[int, int]] = {}  # the size and height of each
    opened: list[tuple[str | None, int, int]] = []  # the anchor, the size before it, and the deepest level before it
    size = deepest = 0
    for event in events:
        match type(event).__name__:
            case "MappingStartEvent" | "SequenceStartEvent":
                opened.append((event.anchor, size, deepest))
                anchors[event.anchor] = (0, DEEPEST)  # Until it ends, an alias to it has no end.
                size, deepest = size + 1, len(opened)
            case "MappingEndEvent" | "SequenceEndEvent":
                anchor, start, before = opened.pop()
                anchors[anchor] = (size - start, deepest - len(opened))
                deepest = max(deepest, before)
            case "ScalarEvent":
                anchors[event.anchor] = (len(event.value) + 1, 0)
                size += len(event.value) + 1
            case "AliasEvent":
                more, height = anchors.get(event.anchor, (0, 0))
                size, deepest = size + more, max(deepest, len(opened) + height)
        if deepest > DEEPEST:
            raise too_deep(option)
        check_size(option, size)
