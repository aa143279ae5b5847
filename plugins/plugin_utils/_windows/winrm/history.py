"""When a password that has been rejected may be sent again. Pure."""

from __future__ import annotations

import math
from dataclasses import dataclass, field


@dataclass
class LoginHistory:
    """What became of one password of one account in this run."""

    accepted_by: list[str] = field(default_factory=list)
    # The times of each host's rejections since that host last accepted it.
    rejected_by: dict[str, list[float]] = field(default_factory=dict)
    # The hosts that rejected it since any host accepted it. Windows, too, starts its count again at each logon.
    streak: list[str] = field(default_factory=list)
    failure: dict[str, str] = field(default_factory=dict)

    def seconds_to_wait(self, host: str, now: float, *, limit: int, pause: float, restarted: bool) -> float:
        """Infinite once the tries are used up.

        A domain controller that is starting rejects a good password, so the last try is kept for later. Only a host
        that took the password before, and has run since, gets it at once: its answer tells the two cases apart.
        """
        own = self.rejected_by.get(host, [])
        if max(len(own), len(self.streak)) >= limit:
            return math.inf
        is_witness = host in self.accepted_by and not restarted
        times = [*own, *([] if is_witness else (self.rejected_by[other][-1] for other in self.streak))]
        return max(0.0, max(times, default=-math.inf) + pause - now)

    def is_proven(self, host: str) -> bool:
        return bool(self.accepted_by) and not self.streak and host not in self.rejected_by

    def accepted(self, host: str) -> None:
        self.accepted_by = sorted({*self.accepted_by, host})
        self.rejected_by.pop(host, None)
        self.streak = []

    def rejected(self, host: str, now: float, failure: dict[str, str]) -> None:
        self.rejected_by.setdefault(host, []).append(now)
        self.streak.append(host)
        self.failure = failure

    def end_pause(self) -> None:
        """Someone has logged in to the account with another password, and may have set this one."""
        self.rejected_by = {host: [-math.inf] * len(times) for host, times in self.rejected_by.items()}
