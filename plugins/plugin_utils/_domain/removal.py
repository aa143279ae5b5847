"""Which computer account goes with a member's VM. A dry run and a real one both ask here."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._errors import Failure
from .entry import Entry, named, with_sid
from .names import base_of
from .proof import UNPROVEN, Standing, Witness
from .wanted import Member

Find = Callable[[str, str], Entry | None]  # by base and filter


def own_account(wanted: Member, witness: Witness, find: Find, trusted_as: Callable[[], str | None]) -> Entry | None:
    """`trusted_as` asks the guest for the name under which the domain trusts it, which is the last proof."""
    record, everywhere = witness.record, base_of(wanted.domain)
    if record and record.sid and record.domain != wanted.domain:
        raise _kept(f"The VM's account is {record.name} in {record.domain}, not in {wanted.domain}, and was kept.")
    entry = find(everywhere, with_sid(record.sid)) if record and record.sid else None
    name = (record and record.name) or wanted.name
    entry = entry or find(everywhere, named(name))
    if entry is None:
        return None
    outside = wanted.ou if record is None and wanted.ou and not find(wanted.ou, named(name)) else None
    doubt = Standing(witness).against_deletion(entry, outside, present=wanted.present)
    if doubt is None or (doubt == UNPROVEN and (trusted_as() or "")[:15].lower() == entry.name.lower()):
        return entry
    raise _kept(f"{entry.dn} {doubt}. It may be another machine's, and was kept.")


def _kept(cause: str) -> Failure:
    return Failure("domain_account_not_removed", cause, fix="If it was this VM's, delete it yourself.")
