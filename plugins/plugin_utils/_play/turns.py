"""Each host's turn in a roll, as the planning task or the host's task in `up` leaves it for the roll's play."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.findings import listed
from . import store
from .batches import Turn, batches_of


@dataclass
class Job:
    """It holds the declaration, and so secrets."""

    host: str
    kind: str  # up, restart, rebuild, patch, or check for one that only owes its checks
    identity: dict[str, Any]  # the VM's vmid and uuid
    declaration: dict[str, Any] = field(repr=False)
    options: dict[str, Any]  # RollOptions
    unfinished: bool
    forecast: list[str] = field(default_factory=list)
    takes_back: bool = False  # whether a rebuild that was cut off before its swap is undone first
    restarts: bool = False  # in up, whether its steps do
    binding: dict[str, Any] = field(default_factory=dict, repr=False)  # in up, its part of the fleet's plan
    patch: dict[str, Any] = field(default_factory=dict, repr=False)  # its tasks, and the name of its snapshot
    refusal: dict[str, str] | None = None  # a failure that is known before its turn
    # What has happened so far:
    state: dict[str, bool] = field(default_factory=dict)  # as the roll found the VM
    phase: str = "its preparation"
    steps: list[str] = field(default_factory=list)
    is_finished: bool = False
    failed_in: str | None = None
    failure: dict[str, str] | None = None  # unless it was a task without a code
    outcome: str = ""  # of the attempt to undo it
    advice: str = ""  # what that attempt adds to the failure's fix

    @property
    def spread(self) -> str | None:
        spread: str | None = self.declaration["options"].get("spread")
        return spread

    def save(self) -> None:
        store.save(store.turn_of(self.host), asdict(self))

    @staticmethod
    def load(host: str) -> Job:
        return Job(**store.require(store.turn_of(host)))


def line_up(jobs: Sequence[Job], *, dry: bool) -> tuple[dict[str, Any], list[list[str]]]:
    """What store.HOSTS needs for the roll's play, and the batches."""
    batches = batches_of([Turn(job.host, job.options["batch"], job.spread, job.unfinished) for job in jobs])
    hosts = [host for batch in batches for host in batch]
    return {"previewed": hosts} if dry else {"rolled": hosts, "batches": list(map(len, batches))}, batches


def line_up_deferred(left: Mapping[str, Mapping[str, Any]], *, checking: bool) -> list[list[str]]:
    """`left` has what the task of each working host in `up` has left. A group with a failed member is not rolled."""
    jobs = [Job.load(host) for host, each in left.items() if each.get("deferred")]
    failed = {
        each["declaration"]["options"].get("spread"): host for host, each in left.items() if each.get("declaration")
    }
    for job in (job for job in jobs if job.spread and job.spread in failed and not job.unfinished):
        other = failed[job.spread]
        cause = f"{job.host} was left alone, because {other} of its spread group {job.spread} has failed in this run."
        job.refusal = Failure("roll_unfinished", cause, fix=f"Mend {other}, then run again.").as_result()
        job.save()
    stages, batches = line_up(jobs, dry=False)
    # In check mode, each has listed its steps already.
    store.save(store.HOSTS, store.require(store.HOSTS) | ({} if checking else stages))
    return batches


def refuse_cut_short(hosts: Iterable[str]) -> None:
    """For hosts whose batch is over. `meta: end_host` and the like end a turn without a failure."""
    for job in (job for job in map(Job.load, hosts) if not job.is_finished):
        raise Failure(
            "roll_failed",
            f"The turn of {job.host} was ended in {job.phase}, so it has not passed its checks.",
            fix="Take meta: end_host, end_batch and end_play out of the task files, and use when. Then run again.",
        )


def stopped_at(job: Job) -> Failure:
    """Once its batch is over."""
    hosts = store.require(store.HOSTS)["rolled"]
    waiting = [host for host in hosts if host != job.host and not Job.load(host).state and not Job.load(host).failed_in]
    cause = f"The roll stopped at {job.host}, in {job.failed_in}."
    parts = [cause, job.failure and job.failure["cause"], job.outcome, waiting and f"Not begun: {listed(waiting)}."]
    fix = job.failure["fix"] if job.failure else "See the task that failed in the output, and remove the cause."
    return Failure("roll_failed", " ".join(map(str, filter(None, parts))), fix=f"{fix} {job.advice}".strip())
