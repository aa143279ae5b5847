"""The connection's settings, from the same sources and in the same order as the modules'."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._core.errors import invalid_option
from ...module_utils._core.options import argument_spec
from ...module_utils._core.settings import API_SETTINGS, resolve_settings, variable_name
from ...module_utils._core.ssh_settings import ROUTE_SETTINGS


def read_settings(get_option: Callable[[str], Any], environment: Mapping[str, str]) -> dict[str, Any]:
    variables = {variable_name(option.name): get_option(option.name) for option in API_SETTINGS + ROUTE_SETTINGS}
    # Through JSON, which sheds Ansible's subclasses of str and dict.
    settings = resolve_settings({}, json.loads(json.dumps(variables, default=str)), environment)
    given = {option.name: settings[option.name] for option in API_SETTINGS if option.name in settings}
    outcome = ArgumentSpecValidator(argument_spec(API_SETTINGS)).validate(given)
    if outcome.error_messages:
        raise invalid_option(
            "; ".join(outcome.error_messages).rstrip(".") + ".",
            fix="See ansible-doc -t connection drawbridge.proxmox.agent.",
        )
    return {**settings, **outcome.validated_parameters}
