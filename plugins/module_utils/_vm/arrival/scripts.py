"""The shell scripts that bring an edit into a guest which has provisioned itself before."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ..._pve.guest.cloud_record import CloudRecord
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
    [ -f "$file" ] || continue
    for key in $(grep -ao 'AAAA[A-Za-z0-9+/=]*' "$file"); do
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


def revocation(record: CloudRecord) -> str:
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
    login = {key: config[key] for key in _OF_THE_LOGIN if key in config}
    if "ciuser" in record.covers:
        login = {"user": None, **login}
    expiry = {key: value for key, value in (config.get("chpasswd") or {}).items() if key == "expire"}
    settings = {**_ONLY_THE_LOGIN, "chpasswd": {"users": [], "list": [], "expire": False, **expiry}}
    steps = []
    if modules := " ".join(_modules(record, has_password="password" in login)):
        text = as_yaml({"ssh_authorized_keys": [], **login, **settings})
        steps.append(_MODULES.format(config=shlex.quote(text), modules=modules))
    if any(map(NETWORK.fullmatch, record.covers)):
        steps.append(_REBOOT)
    return _HOOK.format(edit=shlex.quote(record.edit), revoke=revocation(record), apply="".join(steps).rstrip())


def _modules(record: CloudRecord, *, has_password: bool) -> Iterator[str]:
    """users_groups also locks the account's password, which is how one is taken away."""
    user, password = "ciuser" in record.covers, "cipassword" in record.covers
    if user or (password and not has_password):
        yield "users_groups"
    if user or "sshkeys" in record.covers:
        yield "ssh"
    if has_password and (user or password):
        yield "set_passwords"
