"""Where a WinRM listener is, and who logs in to it. Pure."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import dataclass, field

from ....module_utils._core.errors import invalid_option
from ....module_utils._core.public_keys import key_lines

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


@dataclass(frozen=True)
class WinRmEndpoint:
    scheme: str
    host: str
    port: int
    path: str = "/wsman"
    proxy: str | None = field(default=None, repr=False)  # may hold a password
    verify: bool | str = True  # or the file of trusted certificates
    pin: str | None = None  # the SHA-256 fingerprint of the only certificate to accept; it overrides `verify`
    timeout: float = 30
    through_bastion: bool = False  # whether `proxy` is the broker

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_verified(self) -> bool:
        return self.scheme == "https" and bool(self.pin or self.verify)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.address}/{self.path.lstrip('/')}"


@dataclass(frozen=True)
class WinRmLogin:
    user: str
    password: str = field(repr=False)
    transports: tuple[str, ...]
    message_encryption: str = "auto"
    send_cbt: bool = True
    has_certificate: bool = False  # of a client
    allow_unverified: bool = False
    needs_delegation: bool = True  # whether what will run may count on CredSSP to reach further machines


def split_user(user: str) -> tuple[str, str]:
    """The domain or computer, which may be empty, and the name."""
    if "\\" in user:
        authority, _backslash, name = user.partition("\\")
        return authority, name
    name, _at, authority = user.partition("@")
    return authority, name


def fingerprint(der: bytes) -> str:
    return hashlib.sha256(der).hexdigest()


def parse_pin(text: str | None) -> str | None:
    if not text or not text.strip():
        return None
    text = "\n".join(key_lines("proxmox_winrm_certificate", [text]))
    digits = re.sub(r"[\s:]", "", text).lower().removeprefix("sha256")
    if re.fullmatch(r"[0-9a-f]{64}", digits):
        return digits
    blocks = ["".join(block.split()) for block in _PEM.findall(text)]
    if len(blocks) == 1 and len(blocks[0]) % 4 == 0:
        return fingerprint(base64.b64decode(blocks[0]))
    is_thumbprint = re.fullmatch(r"[0-9a-f]{40}", digits)
    raise invalid_option(
        "proxmox_winrm_certificate is "
        + ("a SHA-1 thumbprint." if is_thumbprint else "neither one PEM certificate nor a SHA-256 fingerprint."),
        fix="Give the certificate's PEM text, or the 64 hexadecimal digits that winrm_check returns as `certificate`.",
    )
