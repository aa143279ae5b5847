"""The way to a host, as blocks of an OpenSSH config. They hold no secret, and need no other config."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....module_utils._core.errors import invalid_option
from ....module_utils._ssh.broker.host_keys import pin_fingerprint
from ....module_utils._ssh.broker.known_hosts import parse_public_key
from ....module_utils._ssh.shared.config import RESOLVING
from ....module_utils._ssh.shared.hops import Hop, Stage
from ....module_utils._ssh.shared.route import host_and_port

# For a route's agent_socket: whichever agent the user has when ssh runs.
ANY_AGENT = "SSH_AUTH_SOCK"
BASTION_NAME = re.compile(r"drawbridge-[\w.-]+-[0-9a-f]{12}")


@dataclass(frozen=True)
class Files:
    config: Path

    @property
    def keys(self) -> Path:
        """Hidden, so that `Include config.d/*` does not take it for a config."""
        return self.config.with_name(f".{self.config.name}.known_hosts")


@dataclass
class Entries:
    """Both by the name that ssh is given."""

    blocks: dict[str, str] = field(default_factory=dict)
    keys: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Way:
    """The bastions of which any one leads to the next hop, and how long it may take to try them all."""

    names: tuple[str, ...] = ()
    seconds: int = 0


def entries_of(name: str, stages: Sequence[Stage], files: Files) -> Entries:
    *jumps, (last,) = stages
    entries, way = Entries(), _Way()
    for stage in (*jumps, (last[:-1],)):
        ways = [_through(chain, way, files, entries) for chain in stage]
        way = _Way(tuple(each for one in ways for each in one.names), sum(one.seconds for one in ways))
    hop, lines = last[-1], list(_lines(last[-1], way, files))
    # %C is the same for two sites' guests of one address, and a shared connection checks no key.
    lines.append(f"ControlPath ~/.ssh/drawbridge-{_digest(lines, hop)}-%r")
    # The Host line is for shell completion and editors, which know no Match.
    _add(entries, name, f'Host {name}\nMatch originalhost {name} !exec "printenv {RESOLVING}"', hop, lines)
    return entries


def quoted(value: object) -> str:
    """One argument in a config."""
    if re.search(r"[\x00-\x1f\x7f]|\$\{", text := str(value)):
        raise invalid_option(
            f"An OpenSSH config has no way to write {text!r}.", fix="Rename it, without control characters or ${."
        )
    return text if re.fullmatch(r"[\w./:@%+~-]+", text) else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _through(chain: Sequence[Hop], way: _Way, files: Files, entries: Entries) -> _Way:
    for hop in chain:
        lines = list(_lines(hop, way, files))
        name = f"drawbridge-{re.sub(r'[^a-z0-9.]+', '-', hop.host.lower())}-{_digest(lines, hop)}"
        _add(entries, name, f"Host {name}", hop, lines)
        way = _Way((name,), way.seconds + hop.timeout)
    return way


def _add(entries: Entries, name: str, head: str, hop: Hop, lines: list[str]) -> None:
    if hop.trust.pins:
        lines = [*lines, f"HostKeyAlias {name}"]
    entries.blocks[name] = "\n  ".join([head, *lines])
    entries.keys[name] = [key.line for pin in hop.trust.pins if (key := parse_public_key(pin))]


def _digest(lines: list[str], hop: Hop) -> str:
    return hashlib.sha256("\n".join([*lines, *hop.trust.pins]).encode()).hexdigest()[:12]


def _lines(hop: Hop, way: _Way, files: Files) -> Iterator[str]:
    yield f"HostName {_literal(hop.host)}"
    yield f"Port {hop.port}"
    yield f"User {quoted(hop.user)}"
    yield _proxy(hop, way, files)
    yield f"ConnectTimeout {way.seconds + hop.timeout}"
    yield from _login(hop)
    yield from _pinned(hop, files) if hop.trust.pins else _known(hop)


def _proxy(hop: Hop, way: _Way, files: Files) -> str:
    # ProxyJump knows no alternatives, and hands the path of ssh's -F to a shell as it is.
    if len(way.names) > 1 or (way.names and not re.fullmatch(r"[\w./-]+", str(files.config))):
        tries = " || ".join(f'ssh -F "$0" -W "$1" {name}' for name in way.names)
        return f"ProxyCommand {_escaped(shlex.join(['sh', '-c', tries, str(files.config)]))} '[%h]:%p'"
    if not way.names and (socks := hop.socks_proxy):
        return f"ProxyCommand nc -X 5 -x {_escaped(shlex.quote(host_and_port(socks.host, socks.port)))} %h %p"
    if not way.names and hop.proxy_command:
        return f"ProxyCommand {_escaped(hop.proxy_command)}"
    return f"ProxyJump {way.names[0] if way.names else 'none'}"


def _login(hop: Hop) -> Iterator[str]:
    given, configured = hop.credentials, hop.identities
    # ssh lists its default files whether they exist or not.
    found = (str(Path(file).absolute()) for file in configured.files if Path(file).exists())
    for file in dict.fromkeys(filter(None, (given.private_key_file, *found))):
        yield f"IdentityFile {_literal(file)}"
    for file in configured.certificates:
        yield f"CertificateFile {_literal(Path(file).absolute())}"
    # A key that was given as text can only come from the agent.
    if configured.files_only and not given.private_key:
        yield "IdentitiesOnly yes"
    if configured.agent_socket != ANY_AGENT:
        yield f"IdentityAgent {_literal(configured.agent_socket or 'none')}"


def _pinned(hop: Hop, files: Files) -> Iterator[str]:
    yield from ("StrictHostKeyChecking yes", "CheckHostIP no", "UpdateHostKeys no")
    yield f"UserKnownHostsFile {_literal(files.keys)}"
    yield "GlobalKnownHostsFile /dev/null"
    # known_hosts takes no fingerprint. This vouches for the key that the server shows, if it has that one.
    if fingerprints := [pin_fingerprint(pin, str(hop)) for pin in hop.trust.pins if not parse_public_key(pin)]:
        script = f'case "$0" in {"|".join(fingerprints)}) echo "$@";; esac'
        yield f"KnownHostsCommand /bin/sh -c '{script}' %f %H %t %K"


def _known(hop: Hop) -> Iterator[str]:
    trust = hop.trust
    # AWX and many an ansible.cfg turn checking off for their runs. That does not go into a file that stays.
    yield f"StrictHostKeyChecking {'accept-new' if trust.policy == 'accept-new' else 'yes'}"
    yield "CheckHostIP no"
    for keyword, paths in (("UserKnownHostsFile", trust.user_files), ("GlobalKnownHostsFile", trust.system_files)):
        write = _literal if keyword == "UserKnownHostsFile" else quoted
        yield f"{keyword} {' '.join(write(Path(each).absolute()) for each in paths) or '/dev/null'}"
    if trust.alias:
        yield f"HostKeyAlias {quoted(trust.alias)}"
    if trust.revoked_file:
        yield f"RevokedHostKeys {quoted(Path(trust.revoked_file).absolute())}"
    if trust.hash_names:
        yield "HashKnownHosts yes"


def _literal(value: object) -> str:
    """For a keyword in which ssh expands tokens."""
    return _escaped(quoted(value))


def _escaped(text: str) -> str:
    return text.replace("%", "%%")
