"""Keeps the declared login working beside user-data that goes whole, by cloud-configs that are merged after it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .accounts import (
    DEFAULT,
    as_account,
    as_entries,
    as_keys,
    lists_passwords,
    password_entry,
    refuses_default,
    without_password,
    without_password_of,
)
from .login import KEYS, SUDO, Login
from .parts import Part


@dataclass
class Guard:
    """Both are empty if the user's parts do the login no harm."""

    replaced: dict[str, Any] = field(default_factory=dict, repr=False)  # keys that take the place of theirs
    added: dict[str, Any] = field(default_factory=dict, repr=False)  # merged next: it fills gaps and extends lists

    def add_account(self, entry: object) -> None:
        self.added["users"] = [*self.added.get("users", []), entry]

    def add_password(self, name: str, password: str) -> None:
        listed = self.added.get("chpasswd", {}).get("users", [])
        self.added["chpasswd"] = {"users": [*listed, password_entry(name, password)]}


def guard_user_data(login: Login, parts: Sequence[Part], *, may_list_users: bool, blindly: bool) -> Guard:
    """`blindly` also guards against parts that cannot be read."""
    guard = _guard_accounts(login, parts, may_list_users=may_list_users or _has(parts, "users"))
    is_blind = blindly and any(part.config is None for part in parts)
    if is_blind and (login.password or (login.name and login.keys)):
        _spell_out(guard, login, may_list_users=may_list_users)
    is_for_a_rival = "user" not in guard.replaced and any(login.rival(part.config or {}) for part in parts)
    if login.password and (is_blind or (_has(parts, "password") and not is_for_a_rival)):
        guard.replaced["password"] = login.password
    if login.name == "root" and (is_blind or any(each is not False for each in _values(parts, "disable_root"))):
        guard.replaced["disable_root"] = False
    if login.keys and not isinstance(_last(parts, KEYS, []), list) and _is_literal(parts, KEYS):
        guard.replaced[KEYS] = as_keys(_last(parts, KEYS))
    _make_users_a_list(guard, login, parts, adds_default=may_list_users and login.name != "root")
    return guard


def guard_vendor_data(login: Login, parts: Sequence[Part]) -> Guard:
    guard = _guard_accounts(login, parts, may_list_users=False)
    lacks_default = any(DEFAULT not in as_entries(each) for each in _values(parts, "users"))
    if login.is_declared and not login.name and lacks_default:
        guard.add_account(DEFAULT)
    _make_users_a_list(guard, login, parts, adds_default=False)
    return guard


def _guard_accounts(login: Login, parts: Sequence[Part], *, may_list_users: bool) -> Guard:
    guard, config = Guard(), {key: value for part in parts for key, value in (part.config or {}).items()}
    rival = login.rival(config)
    if rival and all(part.is_literal for part in parts if part.config):
        guard.replaced["user"] = {"name": login.name}
        guard.add_account(rival)
        if config.get("password") and not lists_passwords(config.get("chpasswd")):
            guard.add_password(rival["name"], str(config["password"]))
    elif any(login.rival(part.config or {}) for part in parts):
        guard.add_account({**_as_entry(login), "sudo": SUDO})
    elif login.name and not as_account(config.get("user", login.name)):
        guard.replaced["user"] = {"name": login.name}
    elif login.name and "name" not in as_account(config.get("user", login.name)):
        guard.added["user"] = {"name": login.name}
    if login.password and ("chpasswd" in guard.added or any(map(lists_passwords, _values(parts, "chpasswd")))):
        _guard_password(guard, login, parts, may_list_users=may_list_users)
    elif login.password and config.get("chpasswd", {}) is None:
        guard.replaced["chpasswd"] = {}
    return guard


def _guard_password(guard: Guard, login: Login, parts: Sequence[Part], *, may_list_users: bool) -> None:
    chpasswd = as_account(_last(parts, "chpasswd"))
    others = without_password_of(login.name, chpasswd)
    if others != chpasswd and _is_literal(parts, "chpasswd"):
        guard.replaced["chpasswd"] = others
    if login.fits_in(chpasswd):
        guard.add_password(str(login.name), str(login.password))
        return
    _spell_out(guard, login, may_list_users=may_list_users)
    user = as_account(_last(parts, "user"))
    if without_password(user) != user and _is_literal(parts, "user"):
        guard.replaced.setdefault("user", without_password(user))


def _spell_out(guard: Guard, login: Login, *, may_list_users: bool) -> None:
    """Gives the password with the account. An entry in `users` also stands if a part renames the default account."""
    if may_list_users:
        guard.add_account(_as_entry(login))
    if login.name:
        guard.added["user"] = {"name": login.name, **login.password_fields}
    else:
        guard.added["system_info"] = {"default_user": login.password_fields}


def _as_entry(login: Login) -> dict[str, Any]:
    keys = {KEYS: list(login.keys)} if login.name and login.keys else {}
    return {"name": login.name or DEFAULT, **login.password_fields, **keys}


def _make_users_a_list(guard: Guard, login: Login, parts: Sequence[Part], *, adds_default: bool) -> None:
    """A list that is added to text takes its place, and one that is added to anything else is lost."""
    users = _last(parts, "users", [])
    lacks_default = refuses_default(users) if login.name else login.is_declared and DEFAULT not in as_entries(users)
    is_needed = "users" in guard.added or lacks_default or (adds_default and isinstance(users, str))
    if is_needed and not isinstance(users, list) and _is_literal(parts, "users"):
        guard.replaced["users"] = as_entries(users)


def _values(parts: Sequence[Part], key: str) -> Iterator[Any]:
    return (part.config[key] for part in parts if part.config and key in part.config)


def _has(parts: Sequence[Part], key: str) -> bool:
    return any(True for _value in _values(parts, key))


def _last(parts: Sequence[Part], key: str, default: object = None) -> Any:
    """Without merge_how, a later part's key replaces an earlier one's."""
    return [default, *_values(parts, key)][-1]


def _is_literal(parts: Sequence[Part], key: str) -> bool:
    """What a template will say cannot be written again."""
    return all(part.is_literal for part in parts if key in (part.config or {}))
