"""The addresses at which one cluster's API answers, and the certificates that they may show."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from .errors import Failure, invalid_option
from .options import Params

DEFAULT_PORT = 8006
_NAME = re.compile(r"[^\s'\"|;,\[\]{}]+")


@dataclass(frozen=True)
class ApiHost:
    host: str
    port: int

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_api_hosts(settings: Params) -> tuple[ApiHost, ...]:
    """In the order of preference, and each once. There are none if api_host is unset."""
    written = map(_parse_host, listed(settings.get("api_host")))
    default_port = settings.get("api_port") or DEFAULT_PORT
    return tuple(dict.fromkeys(ApiHost(host, port or default_port) for host, port in written))


def parse_fingerprints(settings: Params) -> tuple[str, ...]:
    """In hexadecimal. Takes each as Proxmox shows it, bare, or as the whole line that openssl prints."""
    given = settings.get("api_fingerprint")
    # Several blanks are pins that a template failed to fill in, and must not pass for none.
    written = listed(given) or ([""] if "," in str(given) else [])
    found = [re.sub(r"^sha-?256( fingerprint)?[:=]|[:\s]", "", text.lower()) for text in written]
    if not all(re.fullmatch(r"[0-9a-f]{64}", digits) for digits in found):
        raise invalid_option(
            "api_fingerprint is not a SHA-256 fingerprint, which has 32 pairs of hexadecimal digits.",
            fix="Copy it from pvenode cert info on the node. Give several as a list, or with commas between them.",
        )
    return tuple(found)


def listed(value: object) -> list[str]:
    """The items of a list, or of text with commas between them."""
    items = value if isinstance(value, (list, tuple)) else [value]
    return [part.strip() for item in items for part in str(item or "").split(",") if part.strip()]


def _parse_host(text: str) -> tuple[str, int | None]:
    if text.count(":") > 1 and "[" not in text and "/" not in text:
        host, port = text, None
    else:
        try:
            url = urlsplit(text if "://" in text else f"https://{text}")
            host, port = (url.hostname or "" if url.scheme == "https" else ""), url.port
        except ValueError:
            raise _not_a_host() from None
    # urlsplit drops a line break, which would make one name of two.
    if not _NAME.fullmatch(host) or re.search(r"\s", text):
        raise _not_a_host()
    return host, port


def _not_a_host() -> Failure:
    return invalid_option(
        "api_host is not a host name, an address or an https URL.",
        fix="Write it as pve1.example.com or https://pve1.example.com:8006. Give several as a list, or with commas "
        "between them.",
    )
