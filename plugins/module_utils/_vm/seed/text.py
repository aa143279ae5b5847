"""Reading cloud-init data as people save it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from ..._core.errors import Failure, missing_library

try:
    import yaml
except ImportError:
    HAS_YAML = False
else:
    HAS_YAML = True


def clean_text(option: str, value: object) -> str:
    """Without a BOM or CRLF. Ansible hands over a file that is not UTF-8 with its bytes escaped as surrogates."""
    if not isinstance(value, str):
        raise invalid(option, "is neither a mapping nor text", fix="Give a mapping, or the text of a file.")
    return _decoded(option, value.encode(errors="surrogateescape"))


def _decoded(option: str, data: bytes) -> str:
    fix = "Save it as UTF-8. Windows PowerShell writes UTF-16 unless it is given -Encoding utf8."
    # Without a BOM, UTF-16 may well pass for UTF-8.
    if b"\0" in data:
        raise invalid(option, "is not UTF-8: it has NUL bytes, as UTF-16 does", fix=fix)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise invalid(option, f"is not UTF-8 at line {line}", fix=fix) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_mapping(option: str, value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    _require_yaml()
    text = clean_text(option, value)
    try:
        # The file lookup strips the line break that a final block scalar ends with.
        parsed = yaml.safe_load(text.rstrip() + "\n")
    except (yaml.YAMLError, ValueError) as error:
        # The error's whole text quotes the line, which may hold a secret. The scanner's reason quotes one character.
        reason = f": {error.problem}" if isinstance(error, yaml.scanner.ScannerError) else ""
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise invalid(option, f"is not valid YAML{where}{reason}", fix="Correct it there.") from None
    if parsed is None or isinstance(parsed, dict):
        return parsed or {}
    raise invalid(
        option,
        "is not a YAML mapping",
        fix="A script starts with #!. For a file, pass its text with the file lookup, not its path.",
    )


def as_yaml(content: Mapping[str, Any], *, sort: bool = True) -> str:
    """Sorted, since AWX hands an inventory over with sorted keys and a terminal does not. No guest reads the order."""
    _require_yaml()
    return yaml.safe_dump(dict(content), sort_keys=sort, width=sys.maxsize)


def in_sorted_order(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {key: in_sorted_order(data[key]) for key in sorted(data, key=str)}
    return [in_sorted_order(item) for item in data] if isinstance(data, list) else data


def same_but_for_order(left: bytes, right: bytes) -> bool:
    """For two YAML mappings, each under the same header or under none."""
    try:
        first, second = (as_yaml(as_mapping("data", _decoded("data", each))) for each in (left, right))
    except Failure:
        return False
    return first == second and left.startswith(b"#cloud-config\n") == right.startswith(b"#cloud-config\n")


def invalid(option: str, problem: str, *, fix: str) -> Failure:
    return Failure("user_data_invalid", f"cloud_init.{option} {problem}.", fix=fix)


def _require_yaml() -> None:
    if not HAS_YAML:
        raise missing_library("PyYAML", sys.executable)
