"""Proxmox's property strings (`virtio=AA:..,bridge=vmbr0`) and sizes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fractions import Fraction

from .errors import invalid_option

MIB = 1024**2
GIB = 1024**3
_UNITS = {"": 1, "K": 1024, "M": MIB, "G": GIB, "T": 1024**4}
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(?:I?B)?)?", re.IGNORECASE)


def parse_properties(text: str, default_key: str = "") -> dict[str, str]:
    fields = {}
    for item in filter(None, map(str.strip, text.split(","))):
        name, equals, value = item.partition("=")
        fields[name if equals else default_key] = value if equals else name
    return fields


def format_properties(fields: Mapping[str, str], default_key: str = "") -> str:
    leading = [fields[default_key]] if default_key in fields else []
    return ",".join(leading + [f"{name}={value}" for name, value in sorted(fields.items()) if name != default_key])


def words_of(config: Mapping[str, object]) -> set[str]:
    """Every field name and value in a config, which is enough to tell whether it names a volume."""
    return {word for value in config.values() for word in re.split("[,=]", str(value))}


def wire_value(value: object) -> str:
    return str(int(value)) if isinstance(value, bool) else str(value)


def field_value(option: str, value: object) -> str:
    """A user's value as one field. Property strings have no quoting, so a comma would smuggle in another field."""
    text = wire_value(value).strip()
    if not text or re.search(r"[,=\s]", text):
        raise invalid_option(
            f"{option} cannot be {text!r}.", fix="Give one value, without commas, equals signs or spaces."
        )
    return text


def parse_size(option: str, value: object, bare_unit: int) -> int:
    """Bytes for `4G`, `4GB`, `4 GiB` or a bare number. Units are binary, as everywhere in Proxmox."""
    match = _SIZE.fullmatch(str(value).strip())
    size = Fraction(match[1]) * (_UNITS[match[2].upper()] if match[2] else bare_unit) if match else 0
    if size <= 0:
        raise invalid_option(f"{option} cannot be {value!r}.", fix="Give a size such as 512M or 4G.")
    return int(size)


def format_size(size: int) -> str:
    unit = next(unit for unit in "TGMK" if size % _UNITS[unit] == 0) if size % 1024 == 0 else ""
    return f"{size // _UNITS[unit]}{unit}"
