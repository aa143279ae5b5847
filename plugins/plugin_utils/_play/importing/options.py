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

_FILTER_TEXTS = {
    "pool": "Import only the VMs in one of these pools. The token needs C(Pool.Audit) on them.",
    "tag": "Import only the VMs that have all of these tags.",
    "node": "Import only the VMs on one of these nodes.",
    "name": "Import only the VMs with one of these names. V(*), V(?) and V([0-9]) are wildcards, and case counts.",
}
IMPORT = Role(
    "import",
    (
        Option(
            "file", "path", "The inventory file to write. It must not exist yet. It is required, except in an AWX job."
        ),
        *(
            Option(name, "list", description, elements="str")
            for kind in FILTERS
            for name, description in ((kind, _FILTER_TEXTS[kind]), (f"{kind}s", f"The same as C(import_{kind})."))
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
