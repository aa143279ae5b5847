"""Reading cloud-init data as people save it."""

from __future__ import annotations

import gzip
import io
import pickle
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ..._core.errors import Failure, missing_library
from .carrying import unpacked
from .limits import LARGEST, check_events, check_size, check_value, too_deep

try:
    import yaml
except ImportError:
    HAS_YAML = False
else:
    HAS_YAML = True

GZIP = b"\x1f\x8b"


def clean_text(option: str, value: object) -> str:
    """Without a BOM or CRLF."""
    return as_saved(option, value).replace("\r\n", "\n").replace("\r", "\n")


def as_saved(option: str, value: object) -> str:
    """Without a BOM. Ansible hands over a file that is not UTF-8 with its bytes escaped as surrogates."""
    check_value(option, value)
    if not isinstance(value, (str, bytes)):
        raise invalid(option, "is neither a mapping nor text", fix="Give a mapping, or the text of a file.")
    given = unpacked(value)
    data = given if isinstance(given, bytes) else given.encode(errors="surrogateescape")
    data = gunzipped(option, data) if data.startswith(GZIP) else data
    check_size(option, len(data))
    return _decoded(option, data)


def gunzipped(option: str, data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            content = file.read(LARGEST + 1)
    except (OSError, EOFError, zlib.error):
        raise invalid(option, "is gzip, but damaged or cut short", fix="Give it unpacked.") from None
    check_size(option, len(content))
    return content


def _decoded(option: str, data: bytes) -> str:
    fix = "Save it as UTF-8. Windows PowerShell writes UTF-16 unless it is given -Encoding utf8."
    # Without a BOM, UTF-16 may well pass for UTF-8.
    if b"\0" in data:
        raise invalid(option, "is not UTF-8: it has NUL bytes, as UTF-16 does", fix=fix)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise invalid(option, f"is not UTF-8 at line {line}", fix=fix) from None


def as_mapping(option: str, value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        check_value(option, value)
        return dict(unpacked(value))
    found = [each for each in documents(option, clean_text(option, value)) if each is not None]
    if len(found) > 1:
        raise invalid(option, "holds several YAML documents", fix="Make them one, without the --- between them.")
    if not found or isinstance(found[0], dict):
        return dict(found[0]) if found else {}
    raise invalid(
        option,
        "is not a YAML mapping",
        fix="A script starts with #!. For a file, pass its text with the file lookup, not its path.",
    )


@lru_cache(maxsize=16)
def documents(option: str, text: str) -> tuple[Any, ...]:
    """Callers share them, and change none. A plan reads the same text many times."""
    _require_yaml()
    # The file lookup strips the line break that a final block scalar ends with.
    text = text.rstrip() + "\n"
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        check_events(option, yaml.parse(text, loader))
        return tuple(yaml.load_all(text, loader))
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # libyaml looks ahead, and can reach a limit of its own first.
        if "nesting depth" in str(getattr(error, "problem", "")):
            raise too_deep(option) from None
        raise invalid(option, f"is not valid YAML{_where(error, text)}", fix="Correct it there.") from None


def _where(error: Any, text: str) -> str:
    """The error's whole text quotes the line, which may hold a secret. The scanner's reason has one character."""
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return ""
    reason = f": {error.problem}" if isinstance(error, yaml.scanner.ScannerError) else ""
    # libyaml does not say which, and a tab cannot be seen.
    reason = reason.replace("character that", f"character {text[mark.index : mark.index + 1]!r} that")
    return f" at line {mark.line + 1}, column {mark.column + 1}{reason}"


def as_yaml(content: Mapping[str, Any], *, sort: bool = True) -> str:
    """Sorted, since AWX hands an inventory over with sorted keys and a terminal does not. No guest reads the order."""
    _require_yaml()
    return _dumped(_Document(pickle.dumps(content), dict(content)), sort)


@dataclass(frozen=True)
class _Document:
    key: bytes = field(repr=False)  # unlike a repr, it shows which values are shared, and so get an anchor
    content: dict[str, Any] = field(repr=False, compare=False)


@lru_cache(maxsize=16)
def _dumped(document: _Document, sort: bool) -> str:
    """PyYAML takes seconds for a megabyte. libyaml's output differs, and would not match the stored seeds."""
    return yaml.safe_dump(document.content, sort_keys=sort, width=sys.maxsize)


def in_sorted_order(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {key: in_sorted_order(data[key]) for key in sorted(data, key=str)}
    return [in_sorted_order(item) for item in data] if isinstance(data, list) else data


def same_but_for_order(left: bytes, right: bytes) -> bool:
    """For two YAML mappings, each under the same header or under none."""
    try:
        first, second = (as_yaml(as_mapping("data", each)) for each in (left, right))
    except Failure:
        return False
    return first == second and left.startswith(b"#cloud-config\n") == right.startswith(b"#cloud-config\n")


def invalid(option: str, problem: str, *, fix: str) -> Failure:
    return Failure("user_data_invalid", f"cloud_init.{option} {problem}.", fix=fix)


def _require_yaml() -> None:
    if not HAS_YAML:
        raise missing_library("PyYAML", sys.executable)
