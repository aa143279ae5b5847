"""The MIME message that holds the user's text whole, beside cloud-configs of ours."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence

from .kinds import ARCHIVE, BOOTHOOK, CLOUD_CONFIG, INCLUDE, JINJA, MIME, Whole

ADD_ONLY = "dict(no_replace,recurse_list)+list(append)+str()"
REPLACE = "dict(replace)+list()+str()"
# cloud-init tells text/plain apart by itself.
_PLAIN = (ARCHIVE, BOOTHOOK, INCLUDE)


def multipart(whole: Whole, configs: Sequence[tuple[str, str]], *, windows: bool = False) -> str:
    """`configs` has how each is merged, and its text.

    Cloudbase-Init runs the parts in order. cloud-init merges them, and a later list would replace ours.
    """
    boundary = hashlib.sha256(whole.text.encode()).hexdigest()[:32]
    # Cloudbase-Init runs no script without a file name. With no suffix, the first line picks the interpreter.
    named = 'Content-Disposition: attachment; filename="user-data"\n' if windows else ""
    kind = "text/plain" if whole.kind in _PLAIN else whole.kind
    theirs = whole.text if kind == MIME else named + _part(kind, whole.text)
    ours = [f"Merge-Type: {how}\n{_part(CLOUD_CONFIG, text)}" for how, text in configs]
    body = "".join(f"--{boundary}\n{part}\n" for part in ([*ours, theirs] if windows else [theirs, *ours]))
    return f'Content-Type: multipart/mixed; boundary="{boundary}"\nMIME-Version: 1.0\n\n{body}--{boundary}--\n'


def is_known_alone(whole: Whole) -> bool:
    """Outside a part that names its type, cloud-init takes only these spellings."""
    start = whole.text[:4096].lower()
    return {JINJA: start.startswith("## template: jinja"), MIME: "mime-version:" in start}.get(whole.kind, True)


def _part(kind: str, text: str) -> str:
    if text.isascii():
        return f"Content-Type: {kind}\n\n{text}"
    encoded = base64.encodebytes(text.encode()).decode()
    return f'Content-Type: {kind}; charset="utf-8"\nContent-Transfer-Encoding: base64\n\n{encoded}'
