"""Composing user-data. A custom file replaces Proxmox's own, so it has to carry the VM's name, user and keys too."""

from __future__ import annotations

from typing import Any

from ..._pve.guest.model import Vm
from ..._pve.guest.values import split_ssh_keys
from ..password import UNKNOWN_HASH, hashed, respelt
from .accounts import as_account
from .guard import Guard, guard_user_data, guard_vendor_data
from .kinds import CERTIFICATE, JINJA, Alien, Config, Whole, recognise
from .limits import check_size
from .login import Login, beside_user_data, beside_vendor_data
from .mime import ADD_ONLY, REPLACE, is_known_alone, multipart
from .parts import configs_in
from .text import as_yaml, invalid

# How a seed's files are laid out: see docs/stored-data.md. Earlier ones only serve to recognise a stored seed.
LAYOUT = 3

_HEADER = "#cloud-config"


def user_data(given: object, vm: Vm, *, layout: int = LAYOUT, beside_vendor: bool = False) -> str:
    found, identity = recognise("user_data", given), _identity(vm, layout)
    # Any `users` here hides the vendor's. Without it, `user` or the vendor's list keeps the default account.
    spares_vendor = layout > 1 and beside_vendor
    if isinstance(found, Config):
        may_list_users = not spares_vendor or "users" in found.content
        text = _cloud_config(beside_user_data(identity, found.content, may_list_users=may_list_users), layout)
    elif isinstance(found, Alien) or goes_alone(found, vm):
        text = found.text
    else:
        # Another part may have a list of its own.
        may_list_users = not spares_vendor or not ("user" in identity or found.text.startswith("#!"))
        text = _beside(found, identity, vm, layout, may_list_users=may_list_users)
    check_size("user_data", len(text.encode()))
    return text


def vendor_data(given: object, vm: Vm, *, layout: int = LAYOUT) -> str:
    found, identity = recognise("vendor_data", given), _identity(vm, layout)
    if isinstance(found, Config):
        text = _cloud_config(beside_vendor_data(identity, found.content, adds_default=layout > 1), layout)
    elif isinstance(found, Alien):
        text = found.text
    else:
        guard = guard_vendor_data(Login.of(identity), configs_in("vendor_data", found))
        ours = _merges(guard, guard.added, layout)
        text = multipart(found, ours) if ours or not is_known_alone(found) else found.text
    check_size("vendor_data", len(text.encode()))
    return text


def lists_users(vendor: object) -> bool:
    return isinstance(found := recognise("vendor_data", vendor), Config) and "users" in found.content


def goes_alone(whole: Whole, vm: Vm) -> bool:
    """Cloudbase-Init looks for neither of these inside MIME."""
    return vm.windows and whole.kind in (JINJA, CERTIFICATE)


def _beside(whole: Whole, identity: dict[str, Any], vm: Vm, layout: int, *, may_list_users: bool) -> str:
    # Validation has no VM, and so cannot know that it is not Windows.
    if whole.kind == CERTIFICATE and vm.config:
        fix = "For Linux, put it under ca_certs in a cloud-config."
        raise invalid("user_data", problem="is a certificate, which only Cloudbase-Init reads", fix=fix)
    parts = configs_in("user_data", whole)
    guard = guard_user_data(Login.of(identity), parts, may_list_users=may_list_users, blindly=layout > 2)
    ours = {key: value for key, value in identity.items() if key != "users" or may_list_users}
    for key, more in guard.added.items():
        ours[key] = [*ours.get(key, []), *more] if key == "users" else {**as_account(ours.get(key)), **more}
    return multipart(whole, _merges(guard, ours, layout), windows=vm.windows)


def _merges(guard: Guard, added: dict[str, Any], layout: int) -> list[tuple[str, str]]:
    return [(how, _cloud_config(each, layout)) for how, each in ((REPLACE, guard.replaced), (ADD_ONLY, added)) if each]


def _identity(vm: Vm, layout: int) -> dict[str, Any]:
    hostname = vm.name.partition(".")[0]
    if vm.windows:
        # Cloudbase-Init takes the password and keys from the meta-data.
        return {"hostname": hostname}
    domain = vm.config.get("searchdomain", "").split()[:1]
    user = vm.config.get("ciuser", "").strip()
    identity = {
        "hostname": hostname,
        "fqdn": vm.name if "." in vm.name else ".".join([hostname, *domain]),
        "manage_etc_hosts": True,
        "user": ({"name": user} if layout > 1 else user) if user else None,
        "disable_root": False if user == "root" else None,
        "users": None if user == "root" else ["default"],
        "password": _password(vm, layout),
        "chpasswd": {"expire": False},
        "ssh_authorized_keys": split_ssh_keys(vm.config.get("sshkeys", "")) or None,
        "package_upgrade": vm.config.get("ciupgrade") != "0" or None,
    }
    return {key: value for key, value in identity.items() if value is not None}


def _password(vm: Vm, layout: int) -> str | None:
    """Proxmox holds it as it was sent, in clear text or as any hash, if it came with the request that made the VM."""
    if not vm.password or "cipassword" not in vm.config:
        return None
    if layout == 1:
        return hashed(vm.password, seed=vm.name)
    known = respelt(vm.password)
    return known if UNKNOWN_HASH.fullmatch(known) else hashed(known, seed=f"{vm.uuid}/{vm.name}")


def _cloud_config(content: dict[str, Any], layout: int) -> str:
    return f"{_HEADER}\n{as_yaml(content, sort=layout > 1)}"
