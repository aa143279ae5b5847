"""An SSH agent client. paramiko's knows only the process's own SSH_AUTH_SOCK, and breaks RSA certificates."""

from __future__ import annotations

import socket
from dataclasses import dataclass

from .known_hosts import PublicKey
from .packing import Unpacker, string, uint32

_LIST, _LISTED, _SIGN, _SIGNED = 11, 12, 13, 14
_SIGNATURE_FLAGS = {"rsa-sha2-256": 2, "rsa-sha2-512": 4}
# Long enough to touch a hardware key or confirm a dialogue.
_SIGNING_SECONDS = 60


@dataclass(frozen=True)
class AgentKey:
    """Has as much of paramiko's key interface as a login uses."""

    agent_socket: str
    public: PublicKey
    comment: str
    public_blob: None = None

    def get_name(self) -> str:
        return self.public.type

    def asbytes(self) -> bytes:
        return self.public.blob

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> bytes:
        flags = _SIGNATURE_FLAGS.get((algorithm or "").removesuffix("-cert-v01@openssh.com"), 0)
        request = bytes([_SIGN]) + string(self.public.blob) + string(data) + uint32(flags)
        try:
            return _ask(self.agent_socket, request, _SIGNED, _SIGNING_SECONDS).string()
        except (OSError, ValueError):
            # An exception here would end the connection. A blank signature only fails this key.
            return string(algorithm or self.public.type) + string(b"")


def agent_keys(path: str | None, timeout: float) -> list[AgentKey]:
    """Return the agent's keys. Like ssh, carry on without an agent that doesn't answer."""
    if not path:
        return []
    try:
        reply = _ask(path, bytes([_LIST]), _LISTED, timeout)
        return [AgentKey(path, PublicKey(reply.string()), reply.text()) for _index in range(reply.uint32())]
    except (OSError, ValueError):
        return []


def _ask(path: str, request: bytes, expected: int, timeout: float) -> Unpacker:
    with socket.socket(socket.AF_UNIX) as agent:
        agent.settimeout(timeout)
        agent.connect(path)
        agent.sendall(string(request))
        with agent.makefile("rb") as stream:
            reply = Unpacker(stream.read(Unpacker(stream.read(4)).uint32()))
    if reply.take(1)[0] != expected:
        raise ValueError("the agent refused")
    return reply
