"""How to tell that a guest is back: whatever answered before it went down has to answer again."""

from __future__ import annotations

from contextlib import suppress

from ..._core.errors import Failure
from ..refusals import Refused
from ..session import Session
from . import agent
from .addresses import reported_addresses, static_addresses
from .knocking import answers
from .model import Vm
from .watch import GuestWatch

AGENT, NETWORK = "agent", "network"


def signs_of(session: Session, vm: Vm) -> tuple[str, ...]:
    if vm.status != "running":
        return ()
    vm = vm.as_running()
    reported = _reported(session, vm)
    is_reached = _is_on_the_network(session, vm, reported)
    return (*([AGENT] if reported is not None else []), *([NETWORK] if is_reached else []))


def signs_of_a_new_system(vm: Vm, *, has_checks: bool, is_unread: bool) -> tuple[str, ...]:
    """The old one may have been broken, and its disk is destroyed on this evidence."""
    if not (has_checks or is_observable(vm)):
        raise unobservable(vm)
    # cloud-init lets sshd start only once it has made the accounts.
    by_network = not has_checks and (is_unread or not vm.has_agent)
    return (*([AGENT] if vm.has_agent else []), *([NETWORK] if by_network else []))


def is_observable(vm: Vm) -> bool:
    return vm.has_agent or bool(static_addresses(vm))


def unobservable(vm: object) -> Failure:
    return Failure(
        "guest_not_observable",
        f"Nothing would show that {vm} is back: neither a guest agent nor SSH or WinRM answers, and it has no "
        "roll_after.",
        fix="Install the guest agent and set agent: true, or give the host a roll_after that waits for it.",
    )


def await_signs(session: Session, vm: Vm, signs: tuple[str, ...], timeout: float) -> None:
    # The restart may have taken the agent or the NICs away.
    wants_agent = AGENT in signs and vm.has_agent
    wants_network = NETWORK in signs and bool(vm.nics) and is_observable(vm)
    watch, reported = GuestWatch(session.cluster.api, vm, timeout), None
    if not (wants_agent or wants_network):
        return
    for _attempt in watch.attempts(f"{vm} to be back"):
        reported = _reported(session, vm)
        if (reported is not None or not wants_agent) and (
            not wants_network or _is_on_the_network(session, vm, reported)
        ):
            return
    if wants_agent and reported is None:
        raise watch.silent()
    address = next(iter(reported or static_addresses(vm)), "any address")
    raise Failure(
        "guest_not_back",
        f"{vm} runs, but after {timeout:g} s {'WinRM' if vm.windows else 'SSH'} does not answer at {address}.",
        fix="Look at its console. On a slow boot, raise timeout.",
    )


def _reported(session: Session, vm: Vm) -> list[str] | None:
    """None if the agent is silent, or may not be asked."""
    with suppress(Refused):
        interfaces = agent.interfaces(session.cluster.api, vm) if vm.has_agent else None
        return None if interfaces is None else reported_addresses(vm, interfaces)
    return None


def _is_on_the_network(session: Session, vm: Vm, reported: list[str] | None) -> bool:
    addresses = (reported or static_addresses(vm))[:1]
    return any(answers(session.gateway, address, windows=vm.windows) for address in addresses)
