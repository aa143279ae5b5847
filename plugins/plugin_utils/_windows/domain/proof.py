"""Whether a computer account is a host's own. A function returns its objection, as a sentence's end, or None."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils._core.errors import Failure
from ....module_utils._pve.guest.account import AccountRecord
from .entry import ComputerAccount, Holder

UNPROVEN = "exists, and nothing shows that it is this host's"


class Witness:
    """What Proxmox can say. This one is for a host that is not our VM, and says nothing."""

    record: AccountRecord | None = None
    keeps_records = False

    def holder(self) -> Holder:
        return Holder()

    def is_gone(self, holder: Holder) -> bool:
        """Whether that VM is certain not to exist."""
        return False

    def claimant(self, sid: str) -> str | None:
        """Another VM whose record names the account."""
        return None

    def write(self, record: AccountRecord) -> None:
        pass


@dataclass(frozen=True)
class Standing:
    """One host's claim."""

    witness: Witness
    machine: str | None = None

    @property
    def holder(self) -> Holder:
        return replace(self.witness.holder(), machine=self.machine)

    def against_join(self, entry: ComputerAccount) -> str | None:
        """For an enabled account. Windows' SID proves nothing here: all clones of a careless template have it."""
        return replace(self, machine=None)._against_use(entry)

    def against_member(self, entry: ComputerAccount) -> str | None:
        """For a host that says that it is this member, but has no trust to show. With no record, its word counts."""
        unrecorded = self.witness.record is None and not entry.holder
        return self.rival(entry) if unrecorded else self._against_use(entry)

    def against_deletion(self, entry: ComputerAccount, ou: str | None, *, present: bool) -> str | None:
        """`ou` is the declared OU if the account is outside it. With no record, the declaration counts."""
        record = self.witness.record
        if objection := self.rival(entry):
            return objection
        if self._proven(entry) or (entry.disabled and record and record.sid == entry.sid):
            return None
        if record or entry.holder:
            return UNPROVEN
        if ou:
            return f"is outside {ou}"
        return None if present or entry.disabled else "is enabled although domain_join_state is absent"

    def rival(self, entry: ComputerAccount) -> str | None:
        """The mark outranks a record, since an account keeps its SID when another machine joins over it.

        Both outrank a working trust: a copy of a member has its password, and a controller takes the last one too.
        """
        if entry.kind != "member":
            return f"is that of a {entry.kind}"
        if entry.holder and entry.holder.same_as(self.holder):
            return None
        if entry.holder and not self.witness.is_gone(entry.holder):
            return f"belongs to {entry.holder}, which is not known to be gone"
        claimant = self.witness.claimant(entry.sid)
        return f"belongs to {claimant}" if claimant else None

    def _against_use(self, entry: ComputerAccount) -> str | None:
        staged = not entry.used and not entry.holder
        return self.rival(entry) or (None if staged or self._proven(entry) else UNPROVEN)

    def _proven(self, entry: ComputerAccount) -> bool:
        """Once there is no rival, another holder is gone, and its account passes to its owner's next VM."""
        record, holder = self.witness.record, entry.holder
        if holder and (holder.same_as(self.holder) or (holder.owner and holder.owner == self.holder.owner)):
            return True
        return bool(record and record.sid == entry.sid and not record.left)


def in_use(name: str, domain: str, objection: str, variable: str = "domain_join_name") -> Failure:
    return Failure(
        "domain_account_in_use",
        f"The computer account {name} in {domain} {objection}. "
        "Taking it over could put another machine out of the domain.",
        fix=f"Give this host another {variable}. If no other machine uses the account, disable or delete it, "
        "then run again.",
    )
