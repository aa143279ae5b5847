"""Composing user-data. A custom file replaces Proxmox's own, so it has to carry the VM's name, user and keys too."""

from __future__ import annotations

import base64
import hashlib
from typing import Any

from ..._pve.guest.model import Vm
from ..._pve.guest.values import split_ssh_keys
from ..password import UNKNOWN_HASH, hashed, respelt
from .text import as_mapping, as_yaml, clean_text

# How a seed's files are laid out: see docs/stored-data.md. Layout 1 is rendered only to recognise a stored seed.
LAYOUT = 2

_HEADER = "#cloud-config"
# What else cloud-init and Cloudbase-Init run, by its first characters. cloud-init tells text/plain apart by itself.
_PART_TYPES = {
    "#!": "text/x-shellscript",
    "#ps1": "text/x-shellscript",
    "rem cmd": "text/x-shellscript",
    "## template: jinja": "text/jinja2",
    "#include": "text/plain",
    "#cloud-boothook": "text/plain",
    "#cloud-config-archive": "text/plain",
}
_ADD_ONLY = "dict(no_replace,recurse_list)+list(append)+str()"
_MIME_HEADERS = ("content-type:", "mime-version:")


def user_data(given: object, vm: Vm, *, layout: int = LAYOUT, beside_vendor: bool = False) -> str:
    """What the user wrote wins over what comes from the VM."""
    identity = _identity(vm, layout)
    whole = _other_format("user_data", given)
    own = {} if whole else as_mapping("user_data", given)
    content = _merged(identity, own)
    # Any `users` here hides the vendor's. Without it, `user` or the vendor's list keeps the default account, unless
    # another part, whose content is not known, has a list of its own.
    may_list_users = whole is not None and not whole.startswith("#!")
    if layout > 1 and beside_vendor and "users" not in own and ("user" in identity or not may_list_users):
        content.pop("users", None)
    text = _cloud_config(content, layout)
    return _multipart(text, whole, identity_first=vm.windows) if whole else text


def vendor_data(given: object, vm: Vm, *, layout: int = LAYOUT) -> str:
    if whole := _other_format("vendor_data", given):
        return whole
    own = as_mapping("vendor_data", given)
    return _cloud_config({**own, **_with_default_user(_identity(vm, layout), own)} if layout > 1 else own, layout)


def lists_users(vendor: object) -> bool:
    return not _other_format("vendor_data", vendor) and "users" in as_mapping("vendor_data", vendor)


def _other_format(option: str, given: object) -> str | None:
    """The text of anything that is not plain cloud-config, which is passed on whole."""
    text = clean_text(option, given).lstrip() if isinstance(given, str) else ""
    return text.rstrip("\n") + "\n" if text.lower().startswith((*_PART_TYPES, *_MIME_HEADERS)) else None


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


def _merged(identity: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    merged = {**identity, **given}
    if "hostname" in given and "fqdn" not in given:
        merged.pop("fqdn", None)
    if isinstance(given.get("ssh_authorized_keys"), list):
        ours = [key for key in identity.get("ssh_authorized_keys", []) if key not in given["ssh_authorized_keys"]]
        merged["ssh_authorized_keys"] = ours + given["ssh_authorized_keys"]
    if isinstance(given.get("chpasswd"), dict):
        merged["chpasswd"] = {**identity.get("chpasswd", {}), **given["chpasswd"]}
    return {**merged, **_with_default_user(identity, given)}


def _with_default_user(identity: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A list of users without `default` would drop the account that the user, password and keys belong to."""
    has_login = any(key in identity for key in ("user", "password", "ssh_authorized_keys"))
    if has_login and "users" in identity and isinstance(given.get("users"), list) and "default" not in given["users"]:
        return {"users": ["default", *given["users"]]}
    return {}


def _cloud_config(content: dict[str, Any], layout: int) -> str:
    return f"{_HEADER}\n{as_yaml(content, sort=layout > 1)}"


def _multipart(identity: str, text: str, *, identity_first: bool) -> str:
    """Cloudbase-Init runs the parts in order. cloud-init merges them, and a later list would replace ours."""
    boundary = hashlib.sha256(text.encode()).hexdigest()[:32]
    kind = next((kind for start, kind in _PART_TYPES.items() if text.lower().startswith(start)), None)
    # Cloudbase-Init runs no script without a file name. With no suffix, the first line picks the interpreter.
    named = 'Content-Disposition: attachment; filename="user-data"\n' if identity_first else ""
    ours, theirs = (
        f"Merge-Type: {_ADD_ONLY}\n{_part('text/cloud-config', identity)}",
        named + _part(kind, text) if kind else text,
    )
    parts = (ours, theirs) if identity_first else (theirs, ours)
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/mixed; boundary="{boundary}"\nMIME-Version: 1.0\n\n{body}--{boundary}--\n'


def _part(kind: str, text: str) -> str:
    if text.isascii():
        return f"Content-Type: {kind}\n\n{text}"
    encoded = base64.encodebytes(text.encode()).decode()
    return f'Content-Type: {kind}; charset="utf-8"\nContent-Transfer-Encoding: base64\n\n{encoded}'
