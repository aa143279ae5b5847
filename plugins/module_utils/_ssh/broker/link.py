"""One logged-in connection, shared by every task: its channels, its warm SFTP sessions and its health."""

from __future__ import annotations

import contextlib
import random
import threading
import time
import weakref
from collections.abc import Iterator

from ..._core.errors import Failure
from ..shared.carriers import Carrier
from ..shared.hops import Chain, name_last
from .sftp import Sftp, SftpBrokenError
from .transport import Transport

with contextlib.suppress(ImportError):
    from paramiko.channel import Channel
    from paramiko.ssh_exception import SSHException

# Together they stay within sshd's default MaxSessions of 10.
_COMMANDS_AT_ONCE = 7
_SFTP_SESSIONS = 3
_REFUSALS_WHEN_IDLE = 5
_PROHIBITED = 1
# How often an idle connection is asked for a sign of life, so that no firewall forgets it.
_IDLE_SECONDS = 120
# A reply to fsync on a busy network file system can take far longer than a login.
_SLOWEST_FILE_SYSTEM_SECONDS = 120


class ChannelRefusedError(Exception):
    def __init__(self, reason: str, *, prohibited: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.prohibited = prohibited


class Link:
    def __init__(self, chain: Chain, transport: Transport, carrier: Carrier, bastion: Link | None) -> None:
        self.chain = chain
        self.opened_at = time.monotonic()
        self.names: dict[str, str | None] = {}  # what the machine calls itself, by the name that was expected
        self.avoids_sftp = False  # whether single files travel through a command instead
        self._bastion = bastion
        self._stalled = False
        self._transport = transport
        self._carrier = carrier
        self.patience = chain[-1].patience
        self._retired = False
        self._asked_at = 0.0
        self._openings: set[int] = set()  # the threads that wait for a channel
        self._lock = threading.Lock()
        self._channels: weakref.WeakKeyDictionary[Channel, str] = weakref.WeakKeyDictionary()
        self._idle_sftp: list[Sftp] = []
        self._command_slots = threading.Semaphore(_COMMANDS_AT_ONCE)
        self._sftp_slots = threading.Semaphore(_SFTP_SESSIONS)

    @property
    def alive(self) -> bool:
        return bool(self._transport.is_active())

    @property
    def stalled(self) -> bool:
        return self._stalled or (self._bastion is not None and self._bastion.stalled)

    def lost(self) -> Failure:
        if self._bastion and not self._bastion.answers():
            return self._bastion.lost()
        what = f"stopped answering (the limit is {self.patience} s)" if self.stalled else "was cut"
        return Failure(
            "ssh_connection_lost",
            f"The connection to {name_last(self.chain)} {what}.",
            fix="Check that the machines on the route are up, then run again. On a slow link, raise "
            "proxmox_ssh_timeout.",
        )

    def answers(self) -> bool:
        """Tell this hop's silence from that of a machine behind it. It may take as long as the watch does."""
        since = time.monotonic()
        if self.alive and self._asked_at <= (self._carrier.heard_at or 0.0):
            self._ask(since)
        while self.alive and not self.stalled:
            if (self._carrier.heard_at or 0.0) >= since:
                return True
            time.sleep(0.01)
        return False

    def forward(self, host: str, port: int, timeout: float) -> Channel:
        """Connect from this hop, which also resolves the name."""
        return self._open("direct-tcpip", timeout, (host, port))

    @contextlib.contextmanager
    def session(self) -> Iterator[Channel]:
        with self._command_slots:
            channel = self._open_session()
            try:
                yield channel
            finally:
                close_channel(channel)

    @contextlib.contextmanager
    def sftp(self) -> Iterator[Sftp]:
        with self._sftp_slots:
            sftp = self._take_idle_sftp() or self._start_sftp()
            try:
                yield sftp
            except SftpBrokenError as error:
                raise self._sftp_failure(str(error)) from None
            finally:
                if sftp.reusable:
                    self._idle_sftp.append(sftp)
                else:
                    close_channel(sftp.channel)

    def worth_keeping(self) -> bool:
        """Call this regularly; it never blocks. paramiko's keepalive expects no answer, so it misses a silent peer."""
        if not self.alive or (self._retired and not self._busy):
            return False
        now, heard_at = time.monotonic(), self._carrier.heard_at or 0.0
        if self._asked_at > heard_at:
            self._stalled = now - self._asked_at > self.patience * 0.6
        elif (silence := now - heard_at) > self.patience * 0.3 and (silence > _IDLE_SECONDS or self._busy):
            self._ask(now)
        return not self._stalled

    @property
    def _busy(self) -> bool:
        return bool(self._openings) or len(self._open_kinds()) > sum(
            not each.channel.closed for each in self._idle_sftp
        )

    def retire(self) -> None:
        """Close once the tasks and tunnels that use the connection are done."""
        self._retired = True

    def close(self) -> None:
        self._transport.close()
        self._carrier.close()

    def has_died(self) -> bool:
        """Tell a lost connection from a closed channel. paramiko closes the channels a moment before it admits it."""
        self._transport.join(0.2)
        return not self.alive

    def _open(self, kind: str, timeout: float, destination: tuple[str, int] | None = None) -> Channel:
        self._openings.add(threading.get_ident())
        try:
            channel: Channel = self._transport.open_channel(kind, destination, ("127.0.0.1", 0), timeout=timeout)
            with self._lock:
                self._channels[channel] = kind
        except (SSHException, EOFError, OSError):
            refusal = self._transport.refusal()
            if refusal is None and not self.answers():
                raise self.lost() from None
            code, words = refusal or (0, f"no answer in {timeout} s")
            if code == _PROHIBITED:
                raise ChannelRefusedError("forwarding there is not permitted", prohibited=True) from None
            raise ChannelRefusedError(words) from None
        finally:
            self._openings.discard(threading.get_ident())
        return channel

    def _open_kinds(self) -> list[str]:
        with self._lock:
            return [kind for channel, kind in self._channels.items() if not channel.closed]

    def _open_session(self) -> Channel:
        """Queue behind our other sessions where the server allows fewer than usual."""
        refusals = 0
        while True:
            try:
                return self._open("session", self.patience)
            except ChannelRefusedError as error:
                self._close_idle_sftp()
                refusals = 0 if "session" in self._open_kinds() else refusals + 1
                if refusals == _REFUSALS_WHEN_IDLE:
                    raise self.session_refused(error.reason) from None
                time.sleep(random.uniform(0.05, 0.3))

    def session_refused(self, reason: str) -> Failure:
        return Failure(
            "ssh_session_refused",
            f"The login to {name_last(self.chain)} worked, but it refuses to start a session: {reason}.",
            fix="Check MaxSessions in its sshd_config, and the restrictions on the key in authorized_keys.",
        )

    def _take_idle_sftp(self) -> Sftp | None:
        with contextlib.suppress(IndexError):
            while True:
                sftp = self._idle_sftp.pop()
                if not sftp.channel.closed:
                    return sftp
        return None

    def _close_idle_sftp(self) -> None:
        while sftp := self._take_idle_sftp():
            close_channel(sftp.channel)

    def _start_sftp(self) -> Sftp:
        channel = self._open_session()
        channel.settimeout(max(self.patience, _SLOWEST_FILE_SYSTEM_SECONDS))
        try:
            channel.invoke_subsystem("sftp")
            return Sftp(channel, name_last(self.chain))
        except (SSHException, EOFError, OSError, SftpBrokenError) as error:
            close_channel(channel)
            raise self._sftp_failure(str(error) if isinstance(error, SftpBrokenError) else "it did not start") from None

    def _sftp_failure(self, reason: str) -> Failure:
        return self.lost() if self.has_died() else self.without_sftp(reason)

    def without_sftp(self, reason: str) -> Failure:
        return Failure(
            "sftp_unavailable",
            f"SFTP does not work on {name_last(self.chain)}: {reason}.",
            fix="Check the 'Subsystem sftp' line in its sshd_config, and that the user's shell prints nothing "
            "when it starts without a terminal.",
        )

    def _ask(self, now: float) -> None:
        self._asked_at = now
        threading.Thread(target=self._ask_for_sign_of_life, daemon=True).start()

    def _ask_for_sign_of_life(self) -> None:
        with contextlib.suppress(SSHException, EOFError, OSError):
            self._transport.global_request("keepalive@openssh.com")


def close_channel(channel: Channel) -> None:
    with contextlib.suppress(SSHException, EOFError, OSError):
        channel.close()
