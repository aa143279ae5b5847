"""The declared login beside every form of the keys that concern it, as cloud-init's own code applies them."""

import random
from dataclasses import replace
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.user_data import user_data, vendor_data
from support.cloud_init import provision

KEY, THEIR_KEY = "ssh-ed25519 AAAA a", "ssh-ed25519 BBBB b"
HASH, THEIR_HASH = "$6$ours$" + "a" * 86, "$6$theirs$" + "b" * 86
LOGIN = {"name": "web01", "sshkeys": "ssh-ed25519%20AAAA%20a%0A", "cipassword": "**********"}
VMS = {
    name: Vm(100, "pve1", {**LOGIN, **({} if name == "debian" else {"ciuser": name})}, password=HASH)
    for name in ("ops", "debian", "root")
}
APP = {"name": "app", "password": THEIR_HASH}
FORMS = {
    "user": ["ops", "app", {"name": "app", "shell": "/bin/sh"}, {"name": "ops", "lock_passwd": True}, {"uid": 7}, None],
    "users": [
        "app, web",
        "default,app",
        ["app"],
        [["app", "web"]],
        [{"name": "app"}, {"name": "ops", "shell": "/bin/zsh"}],
        {"app": True, "web": {"shell": "/bin/sh"}},
        {"app": "yes", "default": False},
        [],
        None,
    ],
    "password": ["theirs", None],
    "chpasswd": [
        {"users": [APP]},
        {"users": [APP], "expire": True},
        {"users": [APP, {"name": "ops", "type": "RANDOM"}]},
        {"list": f"app:{THEIR_HASH}\nops:{THEIR_HASH}\n"},
        {"list": [f"app:{THEIR_HASH}"], "expire": True},
        {"list": ["web:x"], "users": [APP]},
        {"users": [{"name": "ops", "password": THEIR_HASH}]},
        {"users": []},
        None,
    ],
    "ssh_authorized_keys": [[THEIR_KEY], THEIR_KEY, [], None],
    "ssh-authorized-keys": [[THEIR_KEY]],
    "disable_root": [True],
    "system_info": [{"default_user": {"shell": "/bin/sh"}}],
    "merge_how": ["list(append)+dict(recurse_array)+str()", [{"name": "dict", "settings": ["replace"]}]],
}


def text(config):
    return f"#cloud-config\n{yaml.safe_dump(config)}"


def mime(config):
    message = MIMEMultipart(boundary="b")
    message.attach(MIMEText("#!/bin/sh\n", "x-shellscript"))
    message.attach(MIMEText(text(config), "cloud-config", "utf-8"))
    return message.as_string()


WRAPPERS = {
    "mapping": dict,
    "mime": mime,
    "archive": lambda config: "#cloud-config-archive\n" + yaml.safe_dump([{"content": text(config)}]),
    "jinja": lambda config: f"##template:jinja\n{text(config)}final_message: {{{{ v1.region }}}}\n",
}


def configs():
    chance = random.Random(16)
    yield from ({key: form} for key, forms in FORMS.items() for form in forms)
    yield {"user": "app", "password": None}
    yield from ({key: chance.choice(FORMS[key]) for key in chance.sample(list(FORMS), 4)} for _each in range(8))


def assert_login(accounts, name, config):
    account = accounts[name]
    found = (KEY in account.keys, account.password, account.locked, account.expired, account.sudo)
    assert found == (True, HASH, False, False, True), config


def assert_theirs(accounts, config):
    if "app" in str([config.get("user"), config.get("users")]):
        assert "app" in accounts, config
    if "app" in str(config.get("chpasswd")):
        assert accounts["app"].password == THEIR_HASH, config


@pytest.mark.parametrize("name", VMS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_login_survives_user_data(name, wrapper):
    for config in configs():
        accounts = provision(user_data(WRAPPERS[wrapper](config), VMS[name])).accounts
        # Without a declared name, the user-data may give one, and then that account's password too.
        if name != "debian" or config.get("user") in (None, {"uid": 7}):
            assert_login(accounts, name, config)
        assert_theirs(accounts, config)


@pytest.mark.parametrize("name", ["ops", "debian"])
@pytest.mark.parametrize("wrapper", ["mapping", "mime"])
@pytest.mark.parametrize("proxmoxs", [False, True], ids=["ours", "proxmoxs"])
def test_the_login_survives_vendor_data(name, wrapper, proxmoxs):
    # Proxmox's own user-data has the keys of layout 1.
    ours = user_data({}, VMS[name], layout=1) if proxmoxs else user_data({}, VMS[name], beside_vendor=True)
    for key in ("users", "chpasswd", *(["user"] if name == "ops" else [])):
        for config in ({key: form} for form in FORMS[key]):
            assert_login(provision(ours, vendor_data(WRAPPERS[wrapper](config), VMS[name])).accounts, name, config)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_another_default_account_keeps_its_rights_keys_and_password(wrapper):
    config = {"user": "app", "password": "theirs", "ssh_authorized_keys": [THEIR_KEY]}
    app = provision(user_data(WRAPPERS[wrapper](config), VMS["ops"])).accounts["app"]
    assert (app.sudo, app.keys, app.password, app.locked) == (True, {THEIR_KEY}, "theirs", False)


@pytest.mark.parametrize("name", VMS)
def test_the_login_survives_what_only_the_guest_can_read(name):
    composed = user_data("#include\nhttp://127.0.0.1/more\n", VMS[name])
    for config in ({"chpasswd": {"users": [APP]}}, {"password": "x", "disable_root": True}, {"users": ["app"]}):
        assert_login(provision(composed, included=text(config)).accounts, name, config)


def test_a_template_that_names_another_default_account_keeps_both():
    template = "## template: jinja\n#cloud-config\n{% if v1.region %}\nuser: {name: {{ v1.region }} }\n{% endif %}\n"
    accounts = provision(user_data(template, VMS["ops"])).accounts
    assert_login(accounts, "ops", template)
    assert accounts["north"].sudo


def test_an_entry_for_the_same_account_does_not_lock_it():
    config = {"users": [{"name": "ops", "lock-passwd": True}], "chpasswd": {"users": [APP], "expire": True}}
    accounts = provision(user_data(config, VMS["ops"])).accounts
    assert_login(accounts, "ops", config)
    assert accounts["app"].expired


def test_expire_alone_is_meant_for_the_declared_password():
    assert provision(user_data({"chpasswd": {"expire": True}}, VMS["ops"])).accounts["ops"].expired


@pytest.mark.parametrize("how", ["list(append)", [{"name": "list", "settings": ["append"]}]])
def test_mergers_without_one_for_mappings_do_not_void_the_file(how):
    assert_login(provision(user_data({"merge_how": how}, VMS["ops"])).accounts, "ops", how)


def test_without_a_declared_login_the_accounts_are_the_users_alone():
    config = {"users": ["app"], "chpasswd": {"users": [APP]}}
    accounts = provision(user_data(config, replace(VMS["ops"], config={"name": "web01"}))).accounts
    assert accounts.keys() == {"app", "root"}
