"""Finds the cloud-configs inside MIME, an archive or a Jinja template, as far as that can be done outside the guest."""

from __future__ import annotations

import email
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

from ..._core.errors import Failure
from .kinds import ARCHIVE, CLOUD_CONFIG, INCLUDE, JINJA, MIME, PATCH, SCRIPT, Whole, marked_kind
from .limits import DEEPEST, check_size, too_deep
from .text import GZIP, as_mapping, documents, gunzipped, invalid

_BY_CONTENT = ("text/plain", "text/x-not-multipart", SCRIPT)
_UNSEEN = (INCLUDE, "text/x-include-once-url", PATCH)
_LOGIN_KEYS = ("user", "users", "password", "chpasswd", "ssh_authorized_keys", "disable_root")
_JINJA = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)|\{#.*?(?:#\}|\Z)", re.DOTALL)
_EXPRESSION = "jinja-expression"


@dataclass(frozen=True)
class Part:
    """What one cloud-config says about logins. `config` is None if only the guest will know."""

    config: dict[str, Any] | None = field(repr=False)
    is_literal: bool = False  # whether the guest finds these very values


def configs_in(option: str, whole: Whole) -> list[Part]:
    leaves = _leaves(option, whole.text) if whole.kind == MIME else [(whole.kind, whole.text)]
    return [part for kind, text in leaves for part in _configs(option, kind, text)]


def _leaves(option: str, text: str) -> Iterator[tuple[str, str]]:
    try:
        message = email.message_from_bytes(text.encode())
    except RecursionError:
        raise too_deep(option) from None
    size = 0
    for part in _walk(option, message, 1):
        payload, kind = part.get_payload(decode=True), part.get_content_type()
        data = payload if isinstance(payload, bytes) else b""
        if kind.startswith("application/") and data.startswith(GZIP):
            data, kind = gunzipped(option, data), "text/plain"
        size += len(data)
        check_size(option, size)
        content = data.decode(errors="replace")
        yield (marked_kind(content) or kind if kind in _BY_CONTENT else kind), content


def _walk(option: str, message: Message, depth: int) -> Iterator[Any]:
    if depth > DEEPEST:
        raise too_deep(option)
    if message.is_multipart():
        for part in message.get_payload():
            yield from _walk(option, part, depth + 1)  # type: ignore[arg-type]
    elif message.get_content_maintype() == "multipart":
        # The guest would skip it without a word.
        raise invalid(option, "is MIME, but no line has its boundary", fix="Make it with cloud-init devel make-mime.")
    else:
        yield message


def _configs(option: str, kind: str, text: str) -> Iterator[Part]:
    try:
        if kind == CLOUD_CONFIG:
            yield Part(_about_logins(option, text), is_literal=True)
        elif kind == JINJA:
            yield from _templated(option, text)
        elif kind == ARCHIVE:
            yield from _archived(option, text)
        elif kind in _UNSEEN:
            yield Part(None)
    except Failure as failure:
        if failure.code != "user_data_invalid":
            raise
        # The guest reports a broken part. A template may only look broken here.
        yield Part(None)


def _about_logins(option: str, text: str) -> dict[str, Any]:
    return {key: value for key, value in as_mapping(option, text).items() if key in _LOGIN_KEYS}


def _templated(option: str, text: str) -> Iterator[Part]:
    """With every branch taken."""
    body = _JINJA.sub(lambda found: _EXPRESSION if found[0].startswith("{{") else "", text.lstrip().partition("\n")[2])
    kind = marked_kind(body)
    if kind == CLOUD_CONFIG:
        config = _about_logins(option, body)
        yield Part(config, is_literal="{%" not in text and _EXPRESSION not in repr(config))
    elif kind in (None, PATCH):
        yield Part(None)


def _archived(option: str, text: str) -> Iterator[Part]:
    entries = next(iter(documents(option, text)), None)
    for entry in entries if isinstance(entries, list) else ():
        fields = entry if isinstance(entry, dict) else {"content": entry}
        content = fields.get("content")
        content = content.decode(errors="replace") if isinstance(content, bytes) else str(content or "")
        kind = fields.get("type") or marked_kind(content) or CLOUD_CONFIG
        # cloud-init opens no archive inside another.
        yield from _configs(option, kind, content) if kind != ARCHIVE else ()
