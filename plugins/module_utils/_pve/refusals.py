"""What Proxmox's refusals mean. It has no 404 or 409, so the text has to be read, and only this file does."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from .._core.errors import Failure
from .._core.settings import ApiLogin
from .client import StatusError

_BUSY = re.compile(r"VM is locked \(|can't lock file '.*' - got timeout|got lock request timeout")
_ID_TAKEN = re.compile(r"(VM|CT) \d+ already exists|config file already exists|atomic file .* failed: File exists")
_NO_SUCH_VM = re.compile(r"Configuration file '.*' does not exist")
_AGENT_SILENT = re.compile(
    r"guest agent (is not running|configured)|VM \d+ (is )?not running|(qmp|qga) command .* failed"
)
_AGENT_REFUSES = re.compile(r"been disabled|not allowed|Permission denied")
_HA_OUTDATED = re.compile(
    r"detected modified configuration|already defined|HA (rule|group) '.*' does not exist|cannot use unmanaged resource"
    r"|ha group is used by|not HA managed"
)
_NO_QUORUM = re.compile(r"no quorum[?!]")
# pveproxy says this before it even looks at the login, when pmxcfs is down.
_NO_CLUSTER_FILES = "RPCEnvironment init request failed"
_NODE_NOT_REACHED = 595
_ANSWER_NOT_FORWARDED = (596, 597, 599)
# Proxmox sends none of these. The ones from 520 are Cloudflare's.
_PROXY_GOT_NO_ANSWER = (502, 503, 504, *range(520, 528), 530)
_PROXY_TIMED_OUT = (504, 524)
# The codes of a way to the node that is broken for now. What runs there goes on meanwhile.
OUTAGES = ("api_answer_lost", "api_unreachable", "node_offline")


class Refused(Failure):
    """Proxmox said no, in an answer or as the outcome of a task."""

    def __init__(self, code: str, cause: str, *, fix: str, text: str) -> None:
        super().__init__(code, cause, fix=fix)
        self.text = text

    @property
    def busy(self) -> bool:
        return bool(_BUSY.search(self.text))

    @property
    def stale_digest(self) -> bool:
        return "checksum mismatch (file change" in self.text

    @property
    def config_modified(self) -> bool:
        """What `stale_digest` is to a config's write, this is to a disk's move."""
        return "detected modified configuration" in self.text

    @property
    def hibernated(self) -> bool:
        return "VM is locked (suspended)" in self.text

    @property
    def ha_outdated(self) -> bool:
        """Someone else has written HA's configuration since it was read."""
        return bool(_HA_OUTDATED.search(self.text))

    @property
    def groups_converted(self) -> bool:
        return "ha groups have been migrated to rules" in self.text

    @property
    def no_quorum(self) -> bool:
        return bool(_NO_QUORUM.search(self.text))

    @property
    def no_such_vm(self) -> bool:
        return bool(_NO_SUCH_VM.search(self.text))

    @property
    def agent_silent(self) -> bool:
        return bool(_AGENT_SILENT.search(self.text))

    @property
    def no_such_guest_file(self) -> bool:
        # The guest words the reason in its own language; only a refusal of the command itself has fixed words.
        return self.text.startswith("Agent error") and not _AGENT_REFUSES.search(self.text)

    @property
    def no_such_process(self) -> bool:
        """The agent forgets one once it has reported its end. Older ones only find fault with the parameter."""
        return bool(re.match(r"Agent error.*\bpid\b", self.text, re.IGNORECASE))

    @property
    def agent_frozen(self) -> bool:
        """While a backup or a snapshot holds the file systems still, the agent refuses nearly every command."""
        return "the agent is in frozen state" in self.text

    @property
    def agent_forbids(self) -> bool:
        return self.text.startswith("Agent error") and bool(_AGENT_REFUSES.search(self.text)) and not self.agent_frozen

    def volume_exists(self, vmid: int) -> bool:
        """Each type of storage words it differently, but all name the volume."""
        return bool(re.search(rf"vm-{vmid}-cloudinit.*(File exists|already exists)", self.text))

    def id_taken(self, vmid: int) -> bool:
        return bool(_ID_TAKEN.search(self.text)) or f"/lock-{vmid}.conf" in self.text


class Unsent(Failure):
    """An API host is out of reach, and it is certain that it did not get the request."""

    @staticmethod
    def of(failure: Failure) -> Unsent:
        return Unsent(failure.code, failure.cause, fix=failure.fix)


class Silence(Failure):
    """An API host let the whole of api_timeout pass without an answer."""


class Detoured(Failure):
    """An answer was lost with an API host or a bastion, and another is in use by now."""


class ProxyFailure(Failure):
    """A reverse proxy got no answer from the API. Unlike a refusal, that says nothing about the cluster."""

    def __init__(self, cause: str, *, timed_out: bool) -> None:
        super().__init__(
            "api_answer_lost",
            cause,
            fix="Check that the proxy reaches pveproxy on its nodes. Run again, which carries on from the real state.",
        )
        self.timed_out = timed_out


def bad_status(request: str, login: ApiLogin, address: str, answer: StatusError) -> Failure:
    """Proxmox's text is the reason phrase, which a proxy may replace by the standard one, and is in the body too."""
    status, fields = answer.status, _fields(answer.body)
    if status in _PROXY_GOT_NO_ANSWER:
        cause = f"The proxy at {address} got no answer to {request} from Proxmox VE (HTTP {status})"
        return ProxyFailure(f"{cause}, which may have acted on it.", timed_out=status in _PROXY_TIMED_OUT)
    if status < 400:
        return Failure(
            "api_unreachable",
            f"{address} redirects {request} to {answer.location or 'another place'}, which is not followed.",
            fix="Set api_host to the address that serves the API, or exempt /api2/json from the proxy's login page.",
        )
    # What fails before the API's own code is reached has the bare text as its body.
    plain = "" if fields or answer.body.lstrip().startswith(b"<") else answer.body[:500].decode(errors="replace")
    text = re.split(r"[\r\n]", str(fields.get("message") or plain).strip())[0] or answer.reason or f"HTTP {status}"
    if 401 < status < 500 and "data" not in fields and not text.startswith("Permission"):
        return Refused(
            "api_refused",
            f"A proxy at {address} refused {request} with HTTP {status}: {text}.",
            fix="Let the proxy pass all of /api2/json on, with every method and uploads of any size.",
            text=text,
        )
    if status == 401:
        return rejected(login.label)
    return refusal(request, login.identity, status, text, fields.get("errors"))


def _fields(body: bytes) -> Mapping[str, object]:
    with suppress(ValueError):
        if isinstance(fields := json.loads(body), dict):
            return fields
    return {}


def is_outage(failure: Failure) -> bool:
    return isinstance(failure, Unsent) or failure.code in OUTAGES


def is_node_down(failure: Failure) -> bool:
    """Only the cluster can say so. When the API itself gives no answer, nothing is known about any node."""
    return isinstance(failure, Refused) and failure.code in ("node_offline", "api_answer_lost")


def rejected(label: str) -> Refused:
    """Proxmox's own words are left out, since they can quote what stood in the token's place."""
    return Refused(
        "api_auth_failed",
        f"Proxmox VE rejected the credentials of {label}.",
        fix="Check the user and the token's name and secret, or the password, and that neither has expired. "
        "An account with a second factor needs a token.",
        text="",
    )


def refusal(request: str, identity: str, status: int, text: str, errors: object) -> Refused:
    if status == 403:
        return _denied(request, identity, text)
    if status == 400 and isinstance(errors, Mapping):
        text = "; ".join(f"{name}: {str(problem).strip()}" for name, problem in sorted(errors.items()))
        return Refused(
            "api_rejected_value",
            f"Proxmox VE rejected a value in {request}: {text}.",
            fix="Correct the option that sets it.",
            text=text,
        )
    if status in _ANSWER_NOT_FORWARDED:
        return Refused(
            "api_answer_lost",
            f"The node gave the cluster no answer to {request}: {text}. It may have acted on it.",
            fix="Run again, which carries on from the real state.",
            text=text,
        )
    if status == _NODE_NOT_REACHED:
        return Refused(
            "node_offline",
            f"The cluster could not pass {request} on to its node: {text}.",
            fix="Check that the node is up and in the cluster (pvecm status), then run again.",
            text=text,
        )
    if text.startswith(_NO_CLUSTER_FILES):
        return Refused(
            "node_offline",
            f"A node could not take {request}, since it cannot read /etc/pve: {text}.",
            fix="Check systemctl status pve-cluster on the node, then run again.",
            text=text,
        )
    return _declined(request, text)


def task_failure(upid: str, text: str, log_tail: list[str]) -> Refused:
    log = f" Its log ends: {' | '.join(log_tail)}" if log_tail else ""
    return Refused(
        "task_failed",
        f"The Proxmox task {upid} failed: {text}.{log}",
        fix="Remove the cause that the task names, then run again.",
        text=text,
    )


def _denied(request: str, identity: str, text: str) -> Refused:
    fix = f"Give {identity} the privilege for this request; docs/reference/privileges.md lists them."
    if match := re.search(r"\((/[^,]*), ([^)]+)\)", text):
        flag = "--tokens" if "!" in identity else "--users"
        fix = (
            f"Grant a role with {match[2].replace('|', ' or ')}: "
            f"pveum acl modify {match[1]} {flag} '{identity}' --roles <role>. A token's user needs it too."
        )
    return Refused("permission_denied", f"{identity} may not {request}: {text}.", fix=fix, text=text)


def _declined(request: str, text: str) -> Refused:
    cause = f"Proxmox VE refused {request}: {text}."
    if re.search(r"only root can", text, re.IGNORECASE):
        fix = "Log in as root@pam with api_password; no token may do this, not even root's."
        return Refused("permission_denied", cause, fix=fix, text=text)
    if _BUSY.search(text):
        fix = "Let the task that holds the lock finish. If none is running, run qm unlock on the VM's node."
        return Refused("vm_locked", cause, fix=fix, text=text)
    return Refused("api_refused", cause, fix="Remove the cause that Proxmox VE names, then run again.", text=text)
