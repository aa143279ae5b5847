"""What a host says of itself in its NTLM challenge (MS-NLMP 2.2.1.2), before any password is sent. Pure.

pyspnego parses this message too, but only in a private module.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass

from .endpoint import split_user

_SIGNATURE = b"NTLMSSP\0"
_VERSION_FLAG = 0x02000000
_COMPUTER, _NETBIOS_DOMAIN, _DNS_COMPUTER, _DNS_DOMAIN, _TIMESTAMP = 1, 2, 3, 4, 7
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600
KERBEROS_TOLERANCE = 300


@dataclass(frozen=True)
class Identity:
    name: str
    dns_name: str
    dns_domain: str | None  # None in a workgroup
    netbios_domain: str | None
    os_version: str | None
    clock_offset: int | None  # seconds ahead of the controller

    @property
    def clock_is_off(self) -> bool:
        return abs(self.clock_offset or 0) > KERBEROS_TOLERANCE

    def __str__(self) -> str:
        return f"{self.name} in {self.dns_domain or 'a workgroup'}"


def first_message() -> bytes:
    """As in a real login, with the sealing and the key length that a hardened host demands. It names nobody."""
    import spnego

    return spnego.client("nobody", "unused", protocol="ntlm", options=spnego.NegotiateOptions.use_ntlm).step() or b""


def parse_challenge(token: bytes, now: float) -> Identity | None:
    """None unless the token is a challenge that names its host."""
    try:
        kind, flags, length, start = struct.unpack_from("<I8xI16xH2xI", token, len(_SIGNATURE))
        pairs = _pairs(token[start : start + length])
        if not token.startswith(_SIGNATURE) or kind != 2 or _COMPUTER not in pairs:
            return None
        name, netbios, dns_name, domain = (
            pairs.get(key, b"").decode("utf-16-le") for key in (_COMPUTER, _NETBIOS_DOMAIN, _DNS_COMPUTER, _DNS_DOMAIN)
        )
        version = ".".join(map(str, struct.unpack_from("<BBH", token, 48))) if flags & _VERSION_FLAG else None
        ticks = struct.unpack("<Q", pairs[_TIMESTAMP])[0] if _TIMESTAMP in pairs else None
    except (struct.error, UnicodeDecodeError):
        return None
    offset = None if ticks is None else round(ticks / 10**7 - _SECONDS_FROM_1601_TO_1970 - now)
    if netbios.casefold() in ("", name.casefold()):
        return Identity(name, dns_name or name, None, None, version, offset)
    return Identity(name, dns_name or name, (domain or netbios).lower(), netbios, version, offset)


def domain_of(user: str, host: Identity | None) -> str | None:
    """The domain that judges this user's password. None if the host does, as it does for any name in a workgroup."""
    authority = split_user(user)[0].casefold()
    if authority in ("", ".") or host is None:
        return authority.strip(".") or None
    if host.dns_domain is None or authority == host.name.casefold():
        return None
    return host.dns_domain if authority == str(host.netbios_domain).casefold() else authority


def _pairs(block: bytes) -> dict[int, bytes]:
    pairs = {}
    while block:
        key, length = struct.unpack_from("<HH", block)
        pairs[key], block = block[4 : 4 + length], block[4 + length :]
    return pairs
