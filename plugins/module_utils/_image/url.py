"""An address to download from, and how to keep its credentials out of text."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from .._core.errors import invalid_option
from .._core.secrets import HIDDEN, masked

# Shorter values are flags such as download=1, and hiding them would garble the text around them.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Url:
    address: str = field(repr=False)
    host: str
    file_name: str

    def scrubbed(self, text: str) -> str:
        """Hide this URL's credentials, and those of any URL that the node was redirected to."""
        text = re.sub(r"(https?://)[^/\s]*@", rf"\1{HIDDEN}@", text)
        text = re.sub(r"(https?://[^\s?]*\?)\S+", rf"\1{HIDDEN}", text)
        parts = urlsplit(self.address)
        values = [parts.password or parts.username or "", *(pair.split("=", 1)[-1] for pair in parts.query.split("&"))]
        return masked(text, (value for value in {*values, *map(unquote, values)} if len(value) >= _SHORTEST_SECRET))


def parse_url(text: str) -> Url:
    address = text.strip()
    # urlsplit's own errors quote the address.
    with suppress(ValueError):
        parts = urlsplit(address)
        if re.fullmatch(r"https?://\S+", address) and parts.hostname and parts.port != 0:
            return Url(address, parts.hostname, unquote(parts.path).rpartition("/")[2])
    raise invalid_option(
        "url is not an http:// or https:// address.",
        fix="Percent-encode any space, and any / ? # in a password. For a file on the controller, use src.",
    )
