"""Read a cloud-init drive as cloud-init would. Pure: nothing here runs a command or writes a file."""

import email
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jinja2
import yaml

DEFAULT_USER = "debian"
USER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,31}")


@dataclass(frozen=True)
class Seed:
    instance_id: str
    host_name: str | None
    users: Mapping[str, tuple[str, ...]]  # authorized keys by account
    errors: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    deprecations: tuple[str, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict)  # the vendor's and the user's, merged
    boothooks: tuple[str, ...] = ()


def read_seed(files: Mapping[str, str]) -> Seed | None:
    """Return None when the drive is no NoCloud source; cloud-init then stays off."""
    if "user-data" not in files or "meta-data" not in files:
        return None
    errors: list[str] = []
    meta = load_mapping(files["meta-data"], "meta-data", errors)
    config = _config(files.get("vendor-data", ""), "vendor-data", errors)
    config |= _config(files["user-data"], "user-data", errors)
    users = users_of(config, _strings(meta.get("public-keys")))
    errors += [f"Failed to create user {name}" for name in users if not USER_NAME.fullmatch(name)]
    return Seed(
        instance_id=str(meta.get("instance-id", "nocloud")),
        host_name=_host_name(config, meta),
        users={name: keys for name, keys in users.items() if USER_NAME.fullmatch(name)},
        errors=tuple(errors),
        warnings=tuple(warning for name in ("vendor-data", "user-data") for warning in _dropped(files.get(name, ""))),
        deprecations=("'user' of type string is deprecated in 22.2",) if isinstance(config.get("user"), str) else (),
        config=config,
        boothooks=tuple(_boothooks(files["user-data"])),
    )


def load_mapping(text: str, name: str, errors: list[str]) -> dict[str, Any]:
    try:
        loaded = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        errors.append(f"Failed loading yaml blob in {name}. {' '.join(str(error).split())}")
        return {}
    if loaded is not None and not isinstance(loaded, dict):
        errors.append(f"Failed loading yaml blob in {name}. Expected a mapping, but got {type(loaded).__name__}")
        return {}
    return loaded or {}


def _config(text: str, name: str, errors: list[str]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for part in _cloud_config_parts(text):
        if _jinja_error(part):
            continue
        loaded = load_mapping(part, name, errors)
        append = "append" in str(loaded.get("merge_how", loaded.get("merge_type", "")))
        for key, value in loaded.items():
            both_lists = isinstance(value, list) and isinstance(config.get(key), list)
            config[key] = config[key] + value if append and both_lists else value
    return config


def _cloud_config_parts(text: str) -> Iterable[str]:
    """Scripts, and text without the #cloud-config header, set nothing."""
    if "mime-version:" not in text[:4096].lower():
        yield from [text] if _has_header(text) else []
        return
    for part in email.message_from_bytes(text.encode()).walk():
        payload = part.get_payload(decode=True)
        body = payload.decode(errors="replace") if isinstance(payload, bytes) else ""
        if part.get_content_type() == "text/cloud-config" or _has_header(body):
            yield body


def _boothooks(text: str) -> Iterable[str]:
    for part in email.message_from_bytes(text.encode()).walk() if "#cloud-boothook" in text else ():
        payload = part.get_payload(decode=True)
        body = payload.decode(errors="replace") if isinstance(payload, bytes) else ""
        if body.startswith("#cloud-boothook"):
            yield body.removeprefix("#cloud-boothook").lstrip()


def _dropped(text: str) -> Iterable[str]:
    """cloud-init goes on without these parts, and its result shows no error."""
    for part in _cloud_config_parts(text):
        if error := _jinja_error(part):
            yield f"Ignoring jinja template for part-001. Failed to render template. {error}"
    if text.strip() and not text.lstrip().startswith("#") and "mime-version:" not in text[:4096].lower():
        yield f"Unhandled non-multipart (text/x-not-multipart) userdata: '{text.splitlines()[0][:24]}...'"


def _jinja_error(part: str) -> str | None:
    try:
        jinja2.Environment().parse(part if re.match(r"\s*## *template: *jinja", part, re.IGNORECASE) else "")
    except jinja2.TemplateSyntaxError as error:
        line = part.splitlines()[error.lineno - 1].strip()
        return f"Unable to parse Jinja template due to syntax error: {error.message} on line {error.lineno}: {line}"
    return None


def _has_header(text: str) -> bool:
    return re.match(r"\s*(## *template: *jinja\s+)?#cloud-config(?!-)", text, re.IGNORECASE) is not None


def _host_name(config: Mapping[str, Any], meta: Mapping[str, Any]) -> str | None:
    name = config.get("hostname") or config.get("fqdn") or meta.get("local-hostname")
    if not name or config.get("preserve_hostname"):
        return None
    return str(name).partition(".")[0]


def users_of(config: Mapping[str, Any], meta_keys: tuple[str, ...] = ()) -> dict[str, tuple[str, ...]]:
    keys = meta_keys + _strings(config.get("ssh_authorized_keys"))
    entries = config.get("users", ["default"])
    entries = [name.strip() for name in entries.split(",")] if isinstance(entries, str) else entries
    listed = [_entry(entry) for entry in entries] if isinstance(entries, list) else []
    users: dict[str, tuple[str, ...]] = {}
    # `user` renames the default account, and brings it back when `users` leaves it out.
    if config.get("user") or any(entry.get("name") == "default" for entry in listed):
        default = _entry(config.get("user") or {})
        users[str(default.get("name", DEFAULT_USER))] = keys + _own_keys(default)
    for entry in listed:
        if (name := str(entry.get("name", "default"))) != "default":
            users[name] = users.get(name, ()) + _own_keys(entry)
    if config.get("disable_root") is False:
        users["root"] = users.get("root", ()) + keys
    return users


def _entry(entry: Any) -> Mapping[str, Any]:
    return entry if isinstance(entry, dict) else {"name": entry}


def _own_keys(entry: Mapping[str, Any]) -> tuple[str, ...]:
    return _strings(entry.get("ssh_authorized_keys") or entry.get("ssh-authorized-keys"))


def _strings(value: Any) -> tuple[str, ...]:
    return tuple(str(item) for item in (value if isinstance(value, list) else [value]) if item)
