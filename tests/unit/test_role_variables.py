"""The one reader of the roles' variables, and the argument specs that come from the same rows."""

from pathlib import Path

import pytest
from tools.write_role_specs import ROLES, file_of, specs_of

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.roles import ACCESS, PROVISION
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.options import WINDOWS_BOOTSTRAP
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.options import DOMAIN_JOIN

REQUIRED = {"domain_join_domain": "corp.example.com"}


def test_every_role_has_rows():
    assert {role.name for role in ROLES} == {path.name for path in (Path(__file__).parents[2] / "roles").iterdir()}


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_the_argument_specs_are_those_of_the_rows(role):
    assert file_of(role).read_text() == specs_of(role), "Run: make specs"


@pytest.mark.parametrize(
    ("role", "written", "meant"),
    [
        (DOMAIN_JOIN, "uo", "ou"),
        (DOMAIN_JOIN, "login_pasword", "login_password"),
        (WINDOWS_BOOTSTRAP, "credsp", "credssp"),
        (WINDOWS_BOOTSTRAP, "password", "admin_password"),
        (PROVISION, "wiat", "wait"),
        (ACCESS, "path", "paths"),
    ],
)
def test_a_misspelt_variable_is_refused_with_a_hint(role, written, meant):
    with pytest.raises(Failure) as refused:
        role.read({**REQUIRED, role.variable(written): "x"})
    assert refused.value.cause == f"There is no variable {role.variable(written)}."
    assert refused.value.fix == f"Did you mean {role.variable(meant)}?"


@pytest.mark.parametrize(
    ("role", "own"),
    [
        (WINDOWS_BOOTSTRAP, "admin_password_vault"),
        (WINDOWS_BOOTSTRAP, "output"),
        (WINDOWS_BOOTSTRAP, "result"),
        (DOMAIN_JOIN, "enabled"),
        (DOMAIN_JOIN, "results"),
        (PROVISION, "vm__20_db"),
        (PROVISION, "machines"),
    ],
)
def test_an_inventory_may_have_its_own_variables_with_the_prefix(role, own):
    assert role.read({**REQUIRED, role.variable(own): "x"}) == role.read(REQUIRED)


@pytest.mark.parametrize(("written", "read"), [("y", True), ("Off", False), (0, False), ("", True), (None, True)])
def test_a_boolean_is_read_as_ansible_does(written, read):
    assert DOMAIN_JOIN.read({**REQUIRED, "domain_join_repair": written})["repair"] is read


def test_only_the_domain_roles_take_empty_for_unset():
    assert DOMAIN_JOIN.read({**REQUIRED, "domain_join_workgroup": ""})["workgroup"] == "WORKGROUP"
    assert ACCESS.read({**REQUIRED, "access_storage": ""})["storage"] == ""


def test_a_password_is_kept_as_written():
    assert DOMAIN_JOIN.read({**REQUIRED, "domain_join_password": " ~/a, $HOME\n"})["password"] == " ~/a, $HOME\n"


def test_a_required_variable_is_named():
    with pytest.raises(Failure, match="domain_join_domain is not set"):
        DOMAIN_JOIN.read({"domain_join_domain": ""})
