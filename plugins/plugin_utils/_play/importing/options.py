"""The variables of the playbook import."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ....module_utils._core.errors import invalid_option
from ....module_utils._core.options import Option
from ....module_utils._import.choosing import FILTERS
from ....module_utils._vm.validation import parse_options
from ..._controller.host_variables import Role
from ..roles import PROVISION

IMPORT = Role(
    "import",
    (
        Option("file", "path", "Where the inventory is written. It must not exist."),
        *(
            Option(kind + ending, "list", f"Only the VMs with this {kind}.", elements="str")
            for kind in FILTERS
            for ending in ("", "s")
        ),
    ),
    empty_is_unset=True,
    docs="docs/how-to/import.md",
)
# An inventory's other variables of that role are for its hosts, and may mean nothing on localhost.
_OWNER = replace(PROVISION, options=tuple(row for row in PROVISION.options if row.name == "owner"))


@dataclass(frozen=True)
class ImportRequest:
    file: Path | None
    owner: str | None
    filters: dict[str, list[str]]


def read_request(variables: Mapping[str, Any]) -> ImportRequest:
    given = IMPORT.read(variables)
    # An AWX job loses its files, and hands the text over as an artifact.
    if given["file"] is None and "awx_job_id" not in variables:
        raise invalid_option("import_file is not set.", fix="Say where to write, as in -e import_file=fleet.yml.")
    owner = (_OWNER.read(variables)["owner"] or "").strip() or None
    for failure in parse_options({"vmid": 100, "owner": owner})[1]:
        raise invalid_option(f"provision_{failure.cause}", fix=failure.fix)
    lists = {kind: [*(given[kind] or ()), *(given[f"{kind}s"] or ())] for kind in FILTERS}
    filters = {kind: [value.strip() for value in values] for kind, values in lists.items() if values}
    return ImportRequest(Path(given["file"]).absolute() if given["file"] else None, owner, filters)
