"""Keeps the declared user, password and keys working beside a cloud-config. What does them no harm is left as it is.

The login is cloud-init's default account, which `user` names and `password` and `ssh_authorized_keys` belong to.
Images lock that account's password. `user` can lift that, but needs a name. Without one it takes `system_info`, which
is deprecated, or an entry in `users`, which loses against the image up to cloud-init 25.1. So such a login gets both.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .accounts import (
    DEFAULT,
    as_account,
    as_entries,
    as_keys,
    is_true,
    lists_passwords,
    refuses_default,
    with_password,
    without_password,
    without_password_of,
)

KEYS = "ssh_authorized_keys"
# What images give their default account.
SUDO = "ALL=(ALL) NOPASSWD:ALL"


@dataclass(frozen=True)
class Login:
    name: str | None
    password: str | None = field(repr=False)  # a hash
    keys: tuple[str, ...]

    @classmethod
    def of(cls, identity: Mapping[str, Any]) -> Login:
        return cls(
            as_account(identity.get("user")).get("name"), identity.get("password"), tuple(identity.get(KEYS, ()))
        )

    @property
    def is_declared(self) -> bool:
        return bool(self.name or self.password or self.keys)

    @property
    def password_fields(self) -> dict[str, Any]:
        """Sets the password with the account, where `chpasswd` neither hides nor expires it."""
        return {"hashed_passwd": self.password, "lock_passwd": False} if self.password else {}

    def rival(self, config: Mapping[str, Any]) -> dict[str, Any] | None:
        """The other account that `config` makes the default one, as an entry of `users` with the same rights."""
        account = as_account(config.get("user"))
        if not self.name or account.get("name", self.name) == self.name:
            return None
        keys = [*as_keys(account.pop("ssh-authorized-keys", None)), *as_keys(account.get(KEYS))]
        keys += as_keys(config.get(KEYS))
        return {"sudo": SUDO, **account, **({KEYS: keys} if keys else {})}

    def fits_in(self, chpasswd: Mapping[str, Any]) -> bool:
        """An entry needs a name, and with an expired password SSH runs no command."""
        return bool(self.name) and not is_true(chpasswd.get("expire"))


def beside_user_data(identity: dict[str, Any], own: dict[str, Any], *, may_list_users: bool) -> dict[str, Any]:
    """One cloud-config. Apart from the login, what the user wrote wins."""
    login, merged = Login.of(identity), {**identity, **own}
    if "hostname" in own and "fqdn" not in own:
        merged.pop("fqdn", None)
    if isinstance(own.get(KEYS), list) or login.keys:
        theirs = as_keys(own.get(KEYS))
        merged[KEYS] = [*(key for key in login.keys if key not in theirs), *theirs]
    if isinstance(own.get("chpasswd"), dict):
        merged["chpasswd"] = {**identity.get("chpasswd", {}), **own["chpasswd"]}
    elif login.password:
        merged["chpasswd"] = identity["chpasswd"]
    if login.password:
        merged["password"] = login.password
    if login.name == "root":
        merged["disable_root"] = False
    if not may_list_users:
        merged.pop("users", None)
    merged = _with_name(login, _with_default(login, _with_dict_merger(merged)), own)
    return _with_password(login, merged, may_list_users=may_list_users)


def beside_vendor_data(identity: dict[str, Any], own: dict[str, Any], *, adds_default: bool) -> dict[str, Any]:
    """User-data wins over vendor-data, but cloud-init merges the two's `user` and `chpasswd`."""
    login = Login.of(identity)
    config = _with_name(login, _with_default(login, own) if adds_default else own, own)
    return _with_password(login, config, may_list_users=False)


def _with_default(login: Login, config: dict[str, Any]) -> dict[str, Any]:
    """`users` without `default` would drop the account, unless `user` brings it back."""
    users = config.get("users", [DEFAULT])
    if isinstance(users, list):
        is_missing = DEFAULT not in users and login.name != "root"
    else:
        is_missing = refuses_default(users) if login.name else DEFAULT not in as_entries(users)
    return {**config, "users": [DEFAULT, *as_entries(users)]} if is_missing and login.is_declared else config


def _with_name(login: Login, config: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    if not login.name or "user" not in own or as_account(own["user"]).get("name") == login.name:
        return config
    if (rival := login.rival(own)) is None:
        return {**config, "user": {**as_account(own["user"]), "name": login.name}}
    users = [*as_entries(config.get("users", [DEFAULT])), rival]
    config = {**config, "user": {"name": login.name}, "users": users}
    if own.get("password") and not lists_passwords(own.get("chpasswd")):
        config["chpasswd"] = with_password(rival["name"], str(own["password"]), as_account(config.get("chpasswd")))
    return config


def _with_password(login: Login, config: dict[str, Any], *, may_list_users: bool) -> dict[str, Any]:
    if not login.password or not lists_passwords(config.get("chpasswd")):
        return config
    others = without_password_of(login.name, config["chpasswd"])
    if not lists_passwords(others):
        return {**config, "chpasswd": others}
    if login.fits_in(others):
        return {**config, "chpasswd": with_password(str(login.name), login.password, others)}
    return _with_password_fields(login, {**config, "chpasswd": others}, may_list_users=may_list_users)


def _with_password_fields(login: Login, config: dict[str, Any], *, may_list_users: bool) -> dict[str, Any]:
    if "users" in config:
        # An entry for the same account can win over the login's fields.
        config["users"] = [
            without_password(each) if isinstance(each, Mapping) and each.get("name") in (login.name, DEFAULT) else each
            for each in as_entries(config["users"])
        ]
    if login.name:
        return {**config, "user": {**without_password(config.get("user")), "name": login.name, **login.password_fields}}
    system = as_account(config.get("system_info"))
    config["system_info"] = {
        **system,
        "default_user": {**as_account(system.get("default_user")), **login.password_fields},
    }
    if isinstance(config.get("user"), Mapping):
        config["user"] = without_password(config["user"])
    if may_list_users:
        config["users"] = [*config["users"], {"name": DEFAULT, **login.password_fields}]
    return config


def _with_dict_merger(config: dict[str, Any]) -> dict[str, Any]:
    """With mergers but none for mappings, cloud-init takes nothing from the file, and does not say so."""
    key = "merge_type" if config.get("merge_how") is None else "merge_how"
    how = config.get(key)
    if isinstance(how, str) and how.strip() and "dict(" not in how.lower():
        return {**config, key: f"{how}+dict()"}
    if isinstance(how, list) and how and "'dict'" not in repr(how):
        return {**config, key: [*how, {"name": "dict", "settings": []}]}
    return config
