"""The shell scripts that bring an edit into a guest which has provisioned itself before."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ..._pve.guest.cloud_record import REMOVED_KEYS, CloudRecord
from ..seed.accounts import as_account, is_true, lists_passwords
from ..seed.text import as_yaml
from .marks import DEFAULT_ACCOUNT
from .plan import NETWORK

STAMP = "/var/lib/cloud/instance/drawbridge-edit"
REBOOTING = "rebooting"
INSTANCE_ID = "/var/lib/cloud/data/instance-id"

# cloud-init writes to the account's own file among sshd's AuthorizedKeysFile, and gives root the same keys.
_REVOKE = r"""
revoke() {
  home=$(name=$1 awk -F: '$1 == ENVIRON["name"] { print $6 }' /etc/passwd)
  [ -n "$home" ] || return 0
  patterns=$(cat /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf 2>/dev/null |
    awk 'tolower($1) == "authorizedkeysfile" { $1 = ""; print }' | tr -d '"')
  for pattern in .ssh/authorized_keys $patterns; do
    case $pattern in /*%[hu]* | %h*) ;; /*) continue ;; *) pattern=%h/$pattern ;; esac
    file=$(printf %s "$pattern" | sed "s|%h|$home|; s|%u|$1|")
    # A file that may not be read, or looked for, must not pass for one without the keys.
    if ! lines=$(LC_ALL=C cat "$file" 2>&1); then
      case $lines in *'No such file'*) continue ;; *) echo "$lines" >&2 && return 1 ;; esac
    fi
    for key in $(printf %s "$lines" | grep -o 'AAAA[A-Za-z0-9+/=]*'); do
      case $retired in *$(printf %s "$key" | sha256sum | cut -c1-12)*) sed -i "\|$key|d" "$file" ;; esac
    done
  done
}
image_account() {
  cat /etc/cloud/cloud.cfg /etc/cloud/cloud.cfg.d/*.cfg 2>/dev/null |
    awk '$1 == "default_user:" { on = 1 } on && $1 == "name:" { name = $2; on = 0 } END { print name }' | tr -d "\"'"
}
"""

# CLOUD_CFG outranks the user-data, of which cloud-init still has the last boot's.
_MODULES = """\
    CLOUD_CFG=$(mktemp /run/cloud-init/drawbridge.XXXXXX)
    export CLOUD_CFG
    trap 'rm -f "$CLOUD_CFG"' EXIT
    printf %s {config} >"$CLOUD_CFG"
    for module in {modules}; do cloud-init single --name "$module" --frequency always; done
"""

# cloud-init writes the network's files before it reads any user-data, and only if it does not know the last boot's
# instance id. Stopped in the middle of a stage, it would hold up the shutdown for 90 s.
_REBOOT = f"""\
    rm -f {INSTANCE_ID}
    echo "$edit {REBOOTING}" >"$stamp"
    if [ -d /run/systemd/system ]; then
      systemd-run --no-block -p DefaultDependencies=no -p 'After=cloud-init.service cloud-init-network.service' \\
        systemctl reboot
    else
      reboot
    fi
    exit
"""

_HOOK = f"""\
#cloud-boothook
#!/bin/sh
# Written by drawbridge.proxmox. It applies an edit of the VM's login or network, once.
set -e
edit={{edit}} stamp={STAMP}
seen=$(cat "$stamp" 2>/dev/null) || :
[ "$seen" != "$edit" ] || exit 0
if [ "$seen" != "$edit {REBOOTING}" ]; then
{{revoke}}
  # In a first boot, cloud-init is about to do the rest.
  if [ -e /var/lib/cloud/instance/sem/config_ssh ]; then
{{apply}}
  fi
fi
echo "$edit" >"$stamp"
"""

# Nothing of the first boot is done again: no other account, no other password, and no host key.
_ONLY_THE_LOGIN = {
    "users": ["default"],
    "groups": [],
    "ssh_pwauth": None,
    "ssh_deletekeys": False,
    "ssh_genkeytypes": [],
}
_OF_THE_LOGIN = ("user", "password", "ssh_authorized_keys", "disable_root")


def _revocation(record: CloudRecord) -> str:
    """Takes the retired keys from the accounts that were given them, and leaves every other line."""
    if not record.retired:
        return ""
    names = (
        '"$(image_account)"' if n == DEFAULT_ACCOUNT else shlex.quote(n) for n in sorted({*record.accounts, "root"})
    )
    calls = "".join(f"revoke {name}\n" for name in names)
    return f"retired={shlex.quote(' '.join(sorted(record.retired)))}{_REVOKE}{calls}"


def boothook(record: CloudRecord, config: Mapping[str, Any]) -> str:
    """`config` is the VM's cloud-config. cloud-init runs a boothook in every boot, before its modules."""
    login: dict[str, Any] = {"ssh_authorized_keys": [], **({"user": None} if "ciuser" in record.covers else {})}
    login |= {key: config[key] for key in _OF_THE_LOGIN if key in config}
    chpasswd = as_account(config.get("chpasswd"))
    expires = is_true(chpasswd.get("expire")) and not lists_passwords(chpasswd)
    steps = _setting_up(record.covers, login, has_password="password" in login, expires=expires)
    steps += _REBOOT if any(map(NETWORK.fullmatch, record.covers)) else ""
    return _HOOK.format(edit=shlex.quote(record.edit), revoke=_revocation(record), apply=steps.rstrip())


def for_the_agent(record: CloudRecord, *, has_password: bool) -> str:
    """The guest has read its drive by now. The old keys go last, so that a failure locks nobody out."""
    revoking = _revocation(record) if REMOVED_KEYS in record.blocked else ""
    return f"set -e\n{_setting_up(record.blocked, {}, has_password=has_password, expires=False)}{revoking}"


def _setting_up(keys: frozenset[str], login: Mapping[str, Any], *, has_password: bool, expires: bool) -> str:
    modules = " ".join(_modules(keys, has_password=has_password))
    config = {**login, **_ONLY_THE_LOGIN, "chpasswd": {"users": [], "list": [], "expire": expires}}
    return _MODULES.format(config=shlex.quote(as_yaml(config)), modules=modules) if modules else ""


def _modules(keys: frozenset[str], *, has_password: bool) -> Iterator[str]:
    """users_groups also locks the account's password, which is how one is taken away."""
    user, password = "ciuser" in keys, "cipassword" in keys
    if user or (password and not has_password):
        yield "users_groups"
    if user or "sshkeys" in keys:
        yield "ssh"
    if has_password and (user or password):
        yield "set_passwords"
