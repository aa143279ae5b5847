"""The accounts that a drive leads to, by the code of Debian's cloud-init. Nothing on this machine is changed."""

import json
import os
import sys
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jsonschema
import pytest

CODE = Path(__file__).parents[2] / ".tools/cloud-init-code"
SCHEMAS = CODE.with_name("cloud-init-schemas")
IMAGE = {
    "users": ["default"],
    "disable_root": True,
    "system_info": {"default_user": {"name": "debian", "lock_passwd": True, "sudo": ["ALL=(ALL) NOPASSWD:ALL"]}},
}


@dataclass
class Account:
    keys: set = field(default_factory=set)
    password: str | None = None
    locked: bool = False
    expired: bool = False
    sudo: bool = False


@dataclass
class Outcome:
    accounts: dict
    config: dict
    parts: list  # the type and content of all that is no cloud-config


def schema_errors(name, document):
    _require(SCHEMAS)
    schema = json.loads((SCHEMAS / f"schema-{name}-v1.json").read_text())
    return [error.message for error in jsonschema.Draft4Validator(schema).iter_errors(document)]


def _require(folder):
    if not folder.is_dir() and os.environ.get("CI") != "true":
        pytest.skip("Run tests/tools/fetch-cloud-init-schemas first")


def provision(user_data, vendor_data="", included=""):
    """`included` is what any #include finds."""
    _require(CODE)
    if str(CODE) not in sys.path:
        sys.path.append(str(CODE))
    from cloudinit import util

    parts = []
    answer = SimpleNamespace(ok=lambda: True, contents=included.encode())
    with mock.patch("cloudinit.user_data.read_file_or_url", return_value=answer):
        configs = [_consume(data, parts) for data in (user_data, vendor_data)]
    config = util.mergemanydict([*configs, deepcopy(IMAGE)])
    return Outcome(_accounts(config), config, parts)


def _consume(data, others):
    from cloudinit import handlers, user_data, util
    from cloudinit.handlers import cloud_config, jinja_template

    paths = SimpleNamespace(get_ipath=lambda _name: None)
    merger = cloud_config.CloudConfigPartHandler(paths)

    def take(_data, name, payload, headers):
        kind = headers["Content-Type"]
        if kind == "text/jinja2":
            payload = jinja_template.render_jinja_payload(payload, name, {"v1": {"region": "north"}})
            kind = handlers.type_from_starts_with(payload)
        if kind in merger.list_types():
            merger.handle_part(None, kind, name, payload, None, headers)
        elif payload:
            others.append((kind, payload))

    with mock.patch.object(util, "fetch_ssl_details"):
        handlers.walk(user_data.UserDataProcessor(paths).process(data.encode()), take, None)
    assert not merger.error_file_names
    return merger.cloud_buf or {}


def _accounts(config):
    """The modules users_groups, ssh and set_passwords, in their order. Each gets its own copy of the config."""
    from cloudinit.config import cc_set_passwords, cc_ssh, cc_users_groups
    from cloudinit.distros import ug_util

    system = _System(config["system_info"]["default_user"])
    cloud = SimpleNamespace(distro=system, get_public_ssh_keys=list)
    cc_users_groups.handle("", deepcopy(config), cloud, [])
    # The rest of the module ssh would replace this machine's host keys.
    default, _fields = ug_util.extract_default(ug_util.normalize_users_groups(deepcopy(config), system)[0])
    with mock.patch("cloudinit.ssh_util.setup_user_keys", system.add_keys):
        cc_ssh.apply_credentials([*config.get("ssh_authorized_keys", [])], default, config["disable_root"], "no-login")
    with mock.patch.object(cc_set_passwords, "handle_ssh_pwauth"), mock.patch.object(cc_set_passwords, "log_util"):
        cc_set_passwords.handle("", deepcopy(config), cloud, [])
    return dict(system.accounts)


class _System:
    def __init__(self, default_user):
        self._default_user = default_user
        self.accounts = defaultdict(Account)

    def get_default_user(self):
        return dict(self._default_user)

    def create_user(self, name, **fields):
        password = fields.get("hashed_passwd") or fields.get("plain_text_passwd") or fields.get("passwd")
        keys = set(fields.get("ssh_authorized_keys", ()))
        self.accounts[name] = Account(keys, password, fields.get("lock_passwd", True), sudo=bool(fields.get("sudo")))

    def add_keys(self, keys, name, options=None):
        account = self.accounts[name]
        account.keys = account.keys - keys if options else account.keys | keys

    def chpasswd(self, passwords, hashed):
        for name, password in passwords:
            self.accounts[name].password, self.accounts[name].locked = password, False

    def expire_passwd(self, name):
        self.accounts[name].expired = True
