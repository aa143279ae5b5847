"""Every form that cloud-config's `user`, `users` and `chpasswd` can take, read as cloud-init reads them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

DEFAULT = "default"
# By this cloud-init tells a hash from a password.
_HASH = re.compile(r"\$(1|2a|2y|5|6)(\$[^:]+){2}")
_PASSWORD_FIELDS = ("passwd", "hashed_passwd", "plain_text_passwd", "lock_passwd")
_TRUE = ("true", "1", "on", "yes")


def is_true(value: object) -> bool:
    return str(value).strip().lower() in _TRUE


def as_account(user: object) -> dict[str, Any]:
    return dict(user) if isinstance(user, Mapping) else {"name": user} if user and isinstance(user, str) else {}


def as_keys(keys: object) -> list[Any]:
    if isinstance(keys, Mapping):
        return list(keys.values())
    return keys if isinstance(keys, list) else [keys] if keys else []


def as_entries(users: object) -> list[Any]:
    """`users` as a list."""
    if isinstance(users, Mapping):
        wanted = {name: each for name, each in users.items() if isinstance(each, Mapping) or is_true(each)}
        return [{**each, "name": name} if isinstance(each, Mapping) else name for name, each in wanted.items()]
    if isinstance(users, str):
        return [name.strip() for name in users.split(",") if name.strip()]
    return users if isinstance(users, list) else []


def refuses_default(users: object) -> bool:
    """The one form in which `user` does not bring the default account back."""
    return isinstance(users, Mapping) and DEFAULT in users and not as_entries({DEFAULT: users[DEFAULT]})


def lists_passwords(chpasswd: object) -> bool:
    """cloud-init then ignores `password`."""
    return isinstance(chpasswd, Mapping) and bool(chpasswd.get("users") or chpasswd.get("list"))


def without_password(user: object) -> dict[str, Any]:
    return {key: each for key, each in as_account(user).items() if str(key).replace("-", "_") not in _PASSWORD_FIELDS}


def without_password_of(name: str | None, chpasswd: Mapping[str, Any]) -> dict[str, Any]:
    users, lines = chpasswd.get("users"), _lines(chpasswd.get("list"))
    users = users if isinstance(users, list) else []
    kept = {
        "users": [each for each in users if as_account(each).get("name") != name],
        "list": [line for line in lines if str(line).partition(":")[0] != name],
    }
    fewer = {key: kept[key] for key, given in (("users", users), ("list", lines)) if kept[key] != given}
    return {key: each for key, each in {**chpasswd, **fewer}.items() if each or key not in fewer}


def with_password(name: str, password: str, chpasswd: Mapping[str, Any]) -> dict[str, Any]:
    """In the form that is there already: cloud-init before 22.3 knows only `list`."""
    if chpasswd.get("list") and not chpasswd.get("users"):
        return {**chpasswd, "list": [*_lines(chpasswd["list"]), f"{name}:{password}"]}
    return {**chpasswd, "users": [*as_entries(chpasswd.get("users")), password_entry(name, password)]}


def password_entry(name: str, password: str) -> dict[str, str]:
    """What `password` means, as an entry of `chpasswd.users`."""
    if password in ("R", "RANDOM"):
        return {"name": name, "type": "RANDOM"}
    return {"name": name, "password": password, "type": "hash" if _HASH.fullmatch(password) else "text"}


def _lines(listed: object) -> list[Any]:
    return listed if isinstance(listed, list) else str(listed or "").splitlines()
