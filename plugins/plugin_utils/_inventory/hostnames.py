"""The option hostnames: which name a VM's host is to have."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable, AnsibleValueOmittedError

from ...module_utils._core.errors import invalid_option

# What a host pattern would split, or read as an operator.
_NAME = re.compile(r"[^\s,:*?\[\]!&~][^\s,:*?\[\]]*")


def first_name(expressions: Sequence[str], templar: Any, variables: Mapping[str, Any]) -> str | None:
    """The variables come from Proxmox, and are not marked as templates, so Ansible never evaluates their text."""
    own = templar.copy_with_new_env(available_variables=variables)
    for expression in expressions:
        try:
            value = own.template(expression) if "{{" in expression else own.evaluate_expression(expression)
        except (AnsibleUndefinedVariable, AnsibleValueOmittedError):
            continue
        except AnsibleError as error:
            cause = f"The expression {expression} in hostnames cannot be worked out: {error.message.rstrip('.')}."
            raise invalid_option(
                cause, fix="Correct it. Text goes in quotes of its own, as in \"'fra-' ~ name\"."
            ) from None
        name = str(value).strip() if isinstance(value, (str, int)) and not isinstance(value, bool) else ""
        if _NAME.fullmatch(name) and name.isprintable():
            return name
    return None
