"""Wanted and actual access in, steps out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.privileges import role_for
from .steps import AccessStep, AclEntry, AddToken, AddUser, RemoveToken, SetEntry, SetRole
from .token_file import StoredToken, serial_in

_DEFAULT_USES = ("vms", "images", "snapshots")
_FORMS = {
    "user": (r"[^\s:/!,;]+@[A-Za-z][\w.-]+", "Write it as ansible@pve."),
    "token": (r"[A-Za-z][\w.-]+", "Use a letter, then letters, digits and _.-."),
    "role": (r"(?!(?i:pve)|Administrator$|NoAccess$)[\w.-]+", "Use letters, digits and _.-, and no name of Proxmox's."),
}


@dataclass(frozen=True)
class AccessState:
    version: int
    roles: Mapping[str, frozenset[str]]
    tokens: Mapping[str, str] | None  # the user's, with their comments; None if there is no such user
    entries: Mapping[AclEntry, bool]  # whether each propagates
    file: StoredToken | None
    groups: frozenset[str] = frozenset()  # the user's


def check_params(params: Params) -> None:
    for name, (form, fix) in _FORMS.items():
        if not re.fullmatch(form, params[name], re.ASCII):
            raise invalid_option(f"access_{name} cannot be {params[name]!r}.", fix=fix)
    for where in params["paths"]:
        if not re.fullmatch(r"/|(/[\w.-]+)+", where):
            raise invalid_option(f"access_paths cannot hold {where!r}.", fix="Write a path such as / or /pool/web.")


def token_of(params: Params) -> str:
    return f"{params['user']}!{params['token']}"


def keeps_windows(params: Params, actual: AccessState) -> bool:
    """Root in the guests is given only on request, and taken only on request. A further token does not inherit it."""
    holds = bool(_holders(params["role"], actual) & {params["user"], token_of(params)})
    is_further = bool(actual.tokens) and params["token"] not in (actual.tokens or ())
    return _has_windows_unasked(params, actual) and holds and not is_further


def _has_windows_unasked(params: Params, actual: AccessState) -> bool:
    wanted = role_for(_DEFAULT_USES, actual.version) | set(params["extra_privileges"])
    beyond = role_for(["windows"], actual.version) - wanted
    return params["uses"] is None and bool(beyond & actual.roles.get(params["role"], frozenset()))


def roles_of(params: Params, actual: AccessState) -> dict[str, frozenset[str]]:
    """Datastore.Allocate has a role of its own. On / it would allow defining storages in any directory."""
    uses = {"vms", *(_DEFAULT_USES if params["uses"] is None else params["uses"])}
    uses |= {"windows"} if keeps_windows(params, actual) else set()
    roles = {params["role"]: role_for(uses, actual.version) | set(params["extra_privileges"])}
    return roles | ({_seed_role(params): frozenset({"Datastore.Allocate"})} if params["seed_storages"] else {})


def plan_access(params: Params, actual: AccessState) -> Iterator[AccessStep]:
    for name, privileges in roles_of(params, actual).items():
        for unknown in sorted(privileges - actual.roles["Administrator"]):
            cause = f"Proxmox VE {actual.version} has no privilege {unknown}."
            raise invalid_option(cause, fix="Correct access_extra_privileges.")
        if actual.roles.get(name) != privileges:
            _refuse_shared_role(params, name, actual)
            yield SetRole(name, actual.roles.get(name), privileges)
    if actual.tokens is None:
        yield AddUser(params["user"])
    token_steps = _plan_token(params, actual)
    yield from token_steps
    # A token's entries go with it.
    entries = {key: flag for key, flag in actual.entries.items() if not (token_steps and key.who == token_of(params))}
    # A token has no more than its user, so the user's other tokens may live on the user's entries.
    has_other_tokens = bool(set(actual.tokens or ()) - {params["token"]})
    for step in _plan_entries(params, entries):
        of_user = step.entry.who == params["user"]
        if of_user and step.present:
            _refuse_hiding(params, step.entry, actual)
        if step.present or not (of_user and has_other_tokens):
            yield step


def holds_secret(params: Params, actual: AccessState) -> bool:
    return _is_file_of_token(params, actual) and bool(actual.file and actual.file.has_secret)


def _is_file_of_token(params: Params, actual: AccessState) -> bool:
    serial = serial_in((actual.tokens or {}).get(params["token"], ""))
    return bool(serial and actual.file and actual.file.serial == serial)


def _plan_token(params: Params, actual: AccessState) -> list[AccessStep]:
    exists, file, is_its_file = params["token"] in (actual.tokens or {}), actual.file, _is_file_of_token(params, actual)
    unfinished = is_its_file and not holds_secret(params, actual)
    if exists and not unfinished and not params["replace_token"]:
        return []
    if file and not is_its_file and (file.has_secret or file.serial is None):
        raise Failure(
            "token_file_unusable",
            f"{params['token_file']} holds something other than the secret of this cluster's {token_of(params)}.",
            fix="Move it away, or set access_token_file to another file.",
        )
    return [*([RemoveToken(token_of(params))] if exists else []), AddToken(token_of(params), params["token_file"])]


def _holders(role: str, actual: AccessState) -> set[str]:
    return {entry.who for entry in actual.entries if entry.role == role}


def _refuse_shared_role(params: Params, role: str, actual: AccessState) -> None:
    holders, fix = _holders(role, actual), "Set access_role to a name of its own for this token."
    if role == params["role"] and _has_windows_unasked(params, actual) and not keeps_windows(params, actual):
        fix += " Or, to share the role, set access_uses to [vms, windows, images]."
        # A token without separated privileges has no entry of its own.
        holders |= {f"{params['user']}!{name}" for name in actual.tokens or () if params["user"] in holders}
    if others := sorted(holders - {params["user"], token_of(params)}):
        raise invalid_option(
            f"The role {role} would have to change, and it is also granted to {', '.join(others)}.",
            fix=fix,
        )


def _refuse_hiding(params: Params, new: AclEntry, actual: AccessState) -> None:
    """A user's entry replaces what the user has from paths above, and from groups on that path too."""
    if new.who == "root@pam" or any((each.path, each.who) == (new.path, new.who) for each in actual.entries):
        return
    for entry, propagates in sorted(actual.entries.items()):
        reaches = entry.path == new.path or (propagates and new.path.startswith(entry.path.rstrip("/") + "/"))
        if (
            reaches
            and entry.who in (new.who, *actual.groups)
            and entry.role not in (params["role"], _seed_role(params))
        ):
            raise invalid_option(
                f"A grant on {new.path} would take the role {entry.role} from {new.who} there.",
                fix="Set access_user to a user of its own.",
            )


def _seed_role(params: Params) -> str:
    return f"{params['role']}Seeds"


def _plan_entries(params: Params, actual: Mapping[AclEntry, bool]) -> Iterator[SetEntry]:
    """The token has separated privileges, so it gets none that its user may have for other reasons."""
    both, roles = (params["user"], token_of(params)), (params["role"], _seed_role(params))
    wanted = {AclEntry(path, who, params["role"]) for path in params["paths"] for who in both}
    # An entry replaces what its path inherits, so both roles are needed there.
    wanted |= {
        AclEntry(f"/storage/{name}", who, role) for name in params["seed_storages"] for who in both for role in roles
    }
    yield from (SetEntry(entry, True) for entry in sorted(wanted) if not actual.get(entry))
    stale = (entry for entry in actual.keys() - wanted if entry.who in both and entry.role in roles)
    yield from (SetEntry(entry, False) for entry in sorted(stale))
