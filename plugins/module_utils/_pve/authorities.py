"""Tries a CA file before it is used. Otherwise a bad one fails in the handshake, where it looks like a dead server."""

from __future__ import annotations

import ssl
from functools import cache
from pathlib import Path

from .._core.errors import invalid_option


@cache
def check_ca_file(path: str, setting: str, *, fix: str) -> None:
    if Path(path).is_dir():
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise invalid_option(
            f"{setting} names {path}, which is not whole PEM certificates in ASCII or UTF-8. A file that is saved as "
            "UTF-16 or with CR alone as its line end, exported as DER, empty or cut short cannot be read.",
            fix=f"Save it as UTF-8, or convert DER with: openssl x509 -inform der. {fix}",
        ) from None
    except FileNotFoundError:
        raise invalid_option(f"{setting} names {path}, which does not exist.", fix=fix) from None
    except OSError as error:
        raise invalid_option(f"{setting} names {path}, which cannot be read: {error.strerror}.", fix=fix) from None
