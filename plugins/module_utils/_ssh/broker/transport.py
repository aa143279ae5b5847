"""paramiko's Transport, made safe for many threads, with modern algorithms first."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Sequence
from typing import Any

from ..shared.carriers import Carrier
from .packing import Unpacker

try:
    from paramiko.ssh_exception import SSHException
    from paramiko.transport import Transport as BaseTransport
except ImportError:
    BaseTransport = object  # type: ignore[assignment,misc]

_WEAK = {
    "ciphers": ["aes128-cbc", "aes192-cbc", "aes256-cbc", "3des-cbc"],
    "macs": ["hmac-md5", "hmac-md5-96", "hmac-sha1-96"],
}
_SIGNING_SECONDS = 60
_CHANNEL_DATA, _CHANNEL_EOF, _CHANNEL_CLOSE = 94, 96, 97

# Without a handler, paramiko prints tracebacks for failures that are reported properly here.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Transport(BaseTransport):
    def __init__(self, carrier: Carrier, timeout: float) -> None:
        self._opening = threading.local()
        self._refusals: dict[int, tuple[int, str]] = {}
        super().__init__(carrier, disabled_algorithms=_WEAK)
        self.banner_timeout = self.handshake_timeout = self.channel_timeout = timeout  # type: ignore[assignment]
        self.auth_timeout = timeout + _SIGNING_SECONDS  # type: ignore[assignment]
        options = self.get_security_options()
        options.ciphers = sorted(options.ciphers, key=lambda cipher: "gcm" not in cipher)
        self.host_key_algorithms: Sequence[str] = [name for name in options.key_types if name != "ssh-rsa"]

    @property
    def preferred_keys(self) -> tuple[str, ...]:
        # paramiko always puts certificates last, so a server with a plain key would never show one.
        return tuple(self.host_key_algorithms)

    def open_channel(self, *args: Any, **kwargs: Any) -> Any:
        channel = super().open_channel(*args, **kwargs)
        channel.transport = _OrderedSender(self)
        return channel

    def refusal(self) -> tuple[int, str] | None:
        """Return the server's code and words for refusing the channel that this thread last asked for."""
        return self._refusals.pop(getattr(self._opening, "channel_id", -1), None)

    # paramiko drops the server's words, and keeps the code where any thread that is opening a channel may take it.
    def _next_channel(self) -> Any:
        self._opening.channel_id = super()._next_channel()
        return self._opening.channel_id

    def _parse_channel_open_failure(self, m: Any) -> None:
        fields = Unpacker(m.asbytes())
        channel_id = fields.uint32()
        self._refusals[channel_id] = (fields.uint32(), fields.text())
        super()._parse_channel_open_failure(m)


class _OrderedSender:
    """Stands between one channel and its transport, and lets nothing out after the channel's end.

    paramiko decides on a message under a lock but sends it outside, so an EOF can follow another thread's CLOSE.
    sshd then ends the connection that every task shares, or applies the message to the next channel with that number.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._lock = threading.Lock()
        self._sent: set[int] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _send_user_message(self, message: Any) -> None:
        if threading.current_thread() is self._transport:
            # Sending waits for a key exchange to end, which this very thread has to carry out.
            threading.Thread(target=self._send_quietly, args=(message,), daemon=True).start()
            return
        kind = message.asbytes()[0]
        with self._lock:
            if _CHANNEL_CLOSE not in self._sent and not (kind == _CHANNEL_DATA and _CHANNEL_EOF in self._sent):
                self._sent.add(kind)
                self._transport._send_user_message(message)

    def _send_quietly(self, message: Any) -> None:
        with contextlib.suppress(SSHException, EOFError, OSError):
            self._send_user_message(message)
