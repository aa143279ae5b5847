"""Credentials: in the wrong setting, from the Terraform provider's variables, and with a ticket that stops working."""

import pytest
import requests

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import (
    SETTINGS,
    parse_login,
    resolve_settings,
)
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm_info.module import VM_INFO
from lab.pve import standalone
from support.modules import call, guests, vm, vm_failure, writes

UUID = "aaaaaaaa-1111-2222-3333-bbbbbbbbbbbb"
PLACES = [
    {"api_token_id": "{}", "api_token_secret": "lab"},
    {"api_token_id": "{}", "api_token_secret": "ansible@pve!lab"},
    {"api_token_id": "ansible@pve!{}", "api_token_secret": "lab"},
    {"api_token_id": "{}", "api_token_secret": UUID},
    {"api_token_id": "{}=ansible@pve!lab"},
    {"api_token_id": "{}!lab"},
    *({"api_token_id": f"{name}{joint}{{}}"} for name in ("lab", "ansible@pve!lab") for joint in (*": /,;\n!@", ": ")),
    {"api_token_id": "ansible@pve!lab:{}", "api_token_secret": "other"},
    {"api_token_id": "PVEAPIToken ansible@pve!lab:{}"},
    {"api_token_id": "ansible@pve:{}!lab"},
    *({"api_user": user} for user in ("{}", "ansible@pve!lab={}", "ansible@pve!lab:{}", "ansible@pve:{}")),
    *({"api_user": user, "api_password": "x", "api_token_id": None} for user in ("{}", "ansible@pve!lab={}")),
    {"api_user": "{}@pve", "api_password": "root@pam", "api_token_id": None},
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("pve"), 8) as site:
        site.cluster.set_timing(unauthorized=0)
        yield site


def outcome(env, **options):
    try:
        return call(VM_INFO, env, **options)
    except Failure as failure:
        return {**failure.as_result(), "msg": str(failure)}


@pytest.mark.parametrize("secret", ["dddddddd-4444-5555-6666-eeeeeeeeeeee", "n0t-shaped-like-one"])
def test_a_secret_in_another_part_of_the_login_is_not_shown(shared, secret):
    shown = []
    for place in PLACES:
        env = {name: value for name, value in shared.env.items() if name != "PROXMOX_TOKEN_SECRET"}
        if place.get("api_token_id", "") is None:
            del env["PROXMOX_TOKEN_ID"]
        options = {name: value.format(secret) for name, value in place.items() if value}
        # Text that is no UUID, beside a secret that is one, is a token's name or a user like any other.
        for beside in ({}, {"PROXMOX_TOKEN_SECRET": UUID if secret[0] == "d" else "other"}):
            result = outcome(env | beside, **options)
            assert result["code"] in ("invalid_option", "setting_missing", "api_auth_failed"), place
            shown += [place] if secret in repr(result) else []
    assert shown == ([] if secret[0] == "d" else [PLACES[3]] * 2)


@pytest.mark.parametrize("value", [UUID, f"ansible@pve!lab={UUID}", f"ansible@pve!lab:{UUID}"])
def test_a_secret_in_any_other_setting_is_refused_unseen(value):
    for name in (each.name for each in SETTINGS if not each.no_log and each.name not in ("api_user", "api_token_id")):
        with pytest.raises(Failure, match=f"^{name} holds") as refused:
            resolve_settings({name: value}, {}, {})
        assert UUID not in str(refused.value)


def test_a_path_a_host_or_a_token_may_have_a_uuid_in_its_name():
    other = "12345678-1111-2222-3333-444444444444"
    settings = {"api_host": f"{other}.example.com", "ca_path": f"/runner/{other}", "api_token_id": f"a@pve!ci-{other}"}
    assert parse_login(resolve_settings(settings, {}, {"PROXMOX_TOKEN_SECRET": UUID})).token_name == f"ci-{other}"


def test_a_well_formed_token_is_named_when_it_is_rejected(shared):
    assert "ansible@pve!lab" in outcome(shared.env, api_token_secret=UUID)["cause"]


def terraform(**variables):
    return {f"PROXMOX_VE_{name}": value for name, value in variables.items()}


TOKEN = {"ENDPOINT": "https://pve:8006/", "API_TOKEN": "t@pve!f=s"}
PASSWORD = {"ENDPOINT": "https://pve:8006/", "USERNAME": "ops@pam", "PASSWORD": "pw"}
TICKET = {"AUTH_TICKET": "PVE:tfa@pve:67890ABC::c2ln", "CSRF_PREVENTION_TOKEN": "67890ABC:x"}


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        ({**TOKEN, "ENDPOINT": "https://pve/"}, {}, {"address": "pve:443"}),
        ({**TOKEN, "ENDPOINT": "https://[::1]/any/api2/json"}, {}, {"address": "[::1]:443"}),
        ({**TOKEN, "ENDPOINT": "https://pve/"}, {"api_host": "other"}, {"address": "other:8006"}),
        ({**TOKEN, "ENDPOINT": "https://pve/"}, {"api_port": 1}, {"address": "pve:1"}),
        *(({**TOKEN, "INSECURE": value}, {}, {"verify": False}) for value in ("true", "1")),
        *(({**TOKEN, "INSECURE": value}, {}, {"verify": True}) for value in ("TRUE", "True", " true", "yes", "0", "")),
        ({**PASSWORD, **TICKET, **TOKEN}, {}, {"identity": "t@pve!f", "secret": "s"}),
        ({**PASSWORD, **TICKET, "API_TOKEN": ""}, {}, {"identity": "tfa@pve", "secret": TICKET["AUTH_TICKET"]}),
        ({**PASSWORD, **TICKET, "CSRF_PREVENTION_TOKEN": ""}, {}, {"identity": "ops@pam", "secret": "pw"}),
        ({**PASSWORD, **TICKET}, {"api_user": "x@pve"}, {"identity": "x@pve", "secret": "pw"}),
        ({**PASSWORD, "OTP": "123456", "MIN_TLS": " 1.3"}, {}, {"otp": "123456", "min_tls": "1.3"}),
    ],
)
def test_the_api_login_is_the_terraform_providers(variables, options, expected):
    login = parse_login(resolve_settings(options, {}, terraform(**variables)))
    assert {name: getattr(login, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        (PASSWORD, {}, {"ssh_user": "ops", "ssh_password": "pw"}),
        ({**PASSWORD, "SSH_USERNAME": "root", "SSH_PASSWORD": ""}, {}, {"ssh_user": "root", "ssh_password": "pw"}),
        ({**PASSWORD, **TOKEN}, {}, {}),
        ({**PASSWORD, **TICKET}, {}, {}),
        (PASSWORD, {"api_token_id": "t@pve!f=s"}, {}),
        (PASSWORD, {"api_user": "root@pam", "api_password": "other"}, {}),
        ({"SSH_AGENT": "True"}, {}, {"node_ssh_agent": False}),
        ({"SSH_AGENT": "1"}, {}, {"node_ssh_agent": True}),
        ({"SSH_SOCKS5_SERVER": "p:1"}, {}, {"node_socks_proxy": "socks5://p:1"}),
        (
            {"SSH_SOCKS5_SERVER": "p:1", "SSH_SOCKS5_USERNAME": "m@e", "SSH_SOCKS5_PASSWORD": "a/b"},
            {},
            {"node_socks_proxy": "socks5://m%40e:a%2Fb@p:1"},
        ),
    ],
)
def test_the_node_login_is_the_terraform_providers(variables, options, expected):
    settings = resolve_settings(options, {}, terraform(**variables))
    assert {name: value for name, value in settings.items() if not name.startswith("api_")} == expected


def test_a_ticket_from_the_environment_logs_in(shared):
    endpoint, ca = f"https://127.0.0.1:{shared.env['PROXMOX_PORT']}", shared.env["PROXMOX_CA_PATH"]
    login = {"username": "root@pam", "password": shared.root_password}
    issued = requests.post(f"{endpoint}/api2/json/access/ticket", login, verify=ca, timeout=9).json()["data"]
    env = terraform(
        ENDPOINT=endpoint, AUTH_TICKET=issued["ticket"], CSRF_PREVENTION_TOKEN=issued["CSRFPreventionToken"]
    )
    assert call(VM_INFO, env, ca_path=ca)["vms"]


def logins(pve):
    return [each["status"] for each in pve.requests() if each["path"] == "/access/ticket"]


def test_a_refused_ticket_leads_to_one_new_login_and_one_write(pve):
    login = {"api_user": "root@pam", "api_password": pve.root_password}
    pve.cluster.set_timing(unauthorized=0)
    pve.cluster.inject("POST", "/clone", status=401)
    assert vm(pve, name="web01", clone="debian-13", node="pve1", **login)["changed"]
    assert (logins(pve), len(guests(pve)), sum("/clone" in each for each in writes(pve))) == ([200, 200], 1, 2)

    pve.cluster.inject("GET", "", status=401, times=99)
    assert vm_failure(pve, name="web01", **login)["code"] == "api_auth_failed"
    assert logins(pve) == [200] * 4
