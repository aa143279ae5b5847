"""What kind of user-data or vendor-data something is, and which program in a guest reads it."""

from __future__ import annotations

import email.parser
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..._core.errors import Failure
from .limits import check_value, too_deep
from .text import as_mapping, as_saved, as_yaml, clean_text, documents, invalid

IGNITION, TALOS = "Ignition", "Talos"
CLOUD_CONFIG, SCRIPT, JINJA = "text/cloud-config", "text/x-shellscript", "text/jinja2"
ARCHIVE, PATCH, INCLUDE = "text/cloud-config-archive", "text/cloud-config-jsonp", "text/x-include-url"
BOOTHOOK, CERTIFICATE, MIME = "text/cloud-boothook", "application/x-pem-file", "multipart/mixed"

# What cloud-init and Cloudbase-Init run, by its first characters. The first that matches counts.
_MARKS = {
    r"#cloud-config-archive": ARCHIVE,
    r"#cloud-config-jsonp": PATCH,
    r"#cloud-config": CLOUD_CONFIG,
    r"#cloud-boothook": BOOTHOOK,
    r"#include(-once)?[ \t]*(\n|\Z|\w+://)": INCLUDE,
    r"#part-handler": "text/part-handler",
    r"##[ \t]*template:[ \t]*jinja": JINJA,
    r"#!|#ps1|rem\s+cmd": SCRIPT,
    # EC2's form, which may start with another tag, such as <persist>.
    r"(?=<)(?s:.*?)<(powershell|script)>": SCRIPT,
    r"-----BEGIN CERTIFICATE-----": CERTIFICATE,
}
_OTHER_MARKS = {
    r"#alpine-config": "Tiny Cloud",
    r"#(kairos|node)-config": "Kairos",
    r"(#.*\n|[ \t]*\n)*+\[settings[.\]]": "Bottlerocket",
}
_IGNITION_KEY = re.compile(r'\A\s*\{(?s:.*?)"ignition"\s*:\s*\{')


@dataclass(frozen=True)
class Config:
    """Cloud-config, which can be merged."""

    content: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Whole:
    """Anything else that cloud-init or Cloudbase-Init reads."""

    kind: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Alien:
    """The config of an image that runs neither."""

    reader: str
    text: str = field(repr=False)


def reads_cloud_init(user_data: object) -> bool:
    """For a declared value or a stored snippet, of user-data or vendor-data. Never raises."""
    return other_reader(user_data) is None


def other_reader(data: object) -> str | None:
    with suppress(Failure):
        if data and isinstance(found := recognise("user_data", data), Alien):
            return found.reader
    return None


def needed_files(given: Mapping[str, object]) -> dict[str, bytes]:
    """Proxmox's drive always has these. Afterburn, which runs beside Ignition, fails on an ISO without them."""
    is_for_another = other_reader(given.get("user")) or other_reader(given.get("vendor"))
    return {"vendor-data": b"", "network-config": b"config: []\nversion: 1\n"} if is_for_another else {}


def recognise(option: str, given: object) -> Config | Whole | Alien:
    if isinstance(given, Mapping):
        return _from_mapping(option, as_mapping(option, given))
    saved = clean_text(option, given)
    text = saved.lstrip()
    kind = marked_kind(text) or (MIME if _is_mime(text) else None)
    if kind is None and (reader := _reader_of_text(option, saved)):
        return Alien(reader, as_saved(option, given))
    if kind in (None, CLOUD_CONFIG):
        return Config(as_mapping(option, given))
    return Whole(str(kind), text.rstrip("\n") + "\n")


def marked_kind(text: str) -> str | None:
    return _first_match(_MARKS, text.lstrip())


def _first_match(marks: Mapping[str, str], text: str) -> str | None:
    return next((name for mark, name in marks.items() if re.match(mark, text, re.IGNORECASE)), None)


def _is_mime(text: str) -> bool:
    headers = email.parser.HeaderParser().parsestr(text.partition("\n\n")[0])
    return "MIME-Version" in headers or "Content-Type" in headers


def _from_mapping(option: str, content: dict[str, Any]) -> Config | Alien:
    reader = _reader_of(option, [content])
    if reader == TALOS:
        return Alien(reader, as_yaml(content))
    try:
        return Alien(reader, json.dumps(content, sort_keys=True)) if reader else Config(content)
    except TypeError:
        fix = "Quote a date, and give a file's bytes as a data: URL in contents.source."
        raise invalid(
            option, "is an Ignition config with !!binary or a date, which JSON cannot hold", fix=fix
        ) from None


def _reader_of_text(option: str, text: str) -> str | None:
    if reader := _first_match(_OTHER_MARKS, text.lstrip()):
        return reader
    try:
        # Not all JSON is YAML.
        parsed = json.loads(text)
    except RecursionError:
        raise too_deep(option) from None
    except ValueError as error:
        reader = IGNITION if _IGNITION_KEY.search(text) else _reader_of(option, documents(option, text))
        if reader == IGNITION:
            where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            fix = "Give JSON, with double quotes and no comment or trailing comma, or give a mapping."
            raise invalid(option, f"is an Ignition config, but not valid JSON{where}", fix=fix) from None
        return reader
    check_value(option, parsed)
    return _reader_of(option, [parsed])


def _reader_of(option: str, parsed: Sequence[Any]) -> str | None:
    """cloud-config has none of these keys."""
    for each in (each for each in parsed if isinstance(each, dict)):
        if "variant" in each and "version" in each:
            fix = "Turn it into Ignition JSON with butane, and give that."
            raise invalid(option, "is a Butane config, which no guest reads", fix=fix)
        if isinstance(each.get("ignition"), dict):
            if not isinstance(each["ignition"].get("version"), str):
                raise invalid(option, "is an Ignition config without ignition.version", fix="Add it, as in 3.4.0.")
            return IGNITION
        is_machine = isinstance(each.get("machine"), dict) and (each.get("version") == "v1alpha1" or "cluster" in each)
        if is_machine or (each.get("apiVersion") == "v1alpha1" and "kind" in each):
            return TALOS
    return None
