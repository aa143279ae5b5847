"""Steps for the WinRM service, its listeners and their firewall rules. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_network
from typing import Any

from .actual import Certificate, Listener, SetupStep, Switch, WindowsState, WinRm
from .note import WayIn, note_fields, parse_note
from .wanted import Wanted

PORTS = {"HTTP": 5985, "HTTPS": 5986}
_RESOURCES = {
    "AllowUnencrypted": "winrm/config/service",
    "Basic": "winrm/config/service/auth",
    "CredSSP": "winrm/config/service/auth",
}


def plan_winrm(wanted: Wanted, actual: WindowsState, vm: str, *, in_use: bool) -> Iterator[SetupStep]:
    """`in_use` says that the steps travel over WinRM, so that a listener which works must stay."""
    transports = ["HTTPS", "HTTP"] if wanted.http else ["HTTPS"]
    note = note_fields(vm, actual.administrator)
    if actual.winrm is None:
        # A stopped service tells nothing of its settings. They are planned once it runs.
        yield SetupStep("start WinRM, then set up what it lacks", "service", change=("WinRM", "stopped", "running"))
    else:
        if not actual.winrm_automatic:
            yield SetupStep("start WinRM at boot", "service", change=("WinRM at boot", "off", "on"))
        for name, on in _wrong_switches(wanted, actual.winrm, by_policy=False):
            arguments = {"resource": _RESOURCES[name], "name": name, "value": str(on).lower()}
            yield SetupStep(f"turn {name} {_word(on)}", "switch", arguments, (name, _word(not on), _word(on)))
        for transport in transports:
            yield from _listener(wanted, actual.winrm, transport, note, in_use)
    for transport in transports:
        yield from _rule(wanted, actual, transport)


def plan_note(actual: WindowsState, vm: str, planned: Sequence[SetupStep]) -> Iterator[SetupStep]:
    """A new listener brings its note. Only a wrong one is drift: without any, a later run reads the listener itself."""
    certificate = served_certificate(actual)
    if not (actual.note and certificate) or any(step.arguments.get("transport") == "HTTPS" for step in planned):
        return
    if parse_note(actual.note, vm) != WayIn(actual.administrator, certificate.fingerprint):
        arguments = {"note": note_fields(vm, actual.administrator), "thumbprint": certificate.thumbprint}
        change = ("note for later runs", "outdated", "current")
        yield SetupStep("note the administrator and the certificate for later runs", "note", arguments, change)


def overruled(wanted: Wanted, actual: WindowsState) -> Iterator[str]:
    for name, on in _wrong_switches(wanted, actual.winrm or WinRm(), by_policy=True):
        yield f"On {actual.name}, Group Policy keeps {name} {_word(not on)} for WinRM."


def served_certificate(actual: WindowsState) -> Certificate | None:
    listeners = actual.winrm.listeners if actual.winrm else ()
    return next((each.certificate for each in listeners if each.transport == "HTTPS" and _open(each)), None)


def _wrong_switches(wanted: Wanted, winrm: WinRm, *, by_policy: bool) -> Iterator[tuple[str, bool]]:
    for name, on in (("AllowUnencrypted", False), ("Basic", False), ("CredSSP", wanted.credssp)):
        switch = winrm.switches.get(name, Switch())
        if on is not None and switch.on != on and switch.by_policy == by_policy:
            yield name, on


def _listener(
    wanted: Wanted, winrm: WinRm, transport: str, note: Mapping[str, Any], in_use: bool
) -> Iterator[SetupStep]:
    label = _label(note["vm"])
    listeners = [each for each in winrm.listeners if each.transport == transport]
    # A self-signed certificate that was not made for this VM may be the template's, whose key every clone has.
    certificates = [
        certificate
        for certificate in (each.certificate for each in listeners)
        if certificate and certificate.usable and (in_use or not certificate.self_signed or certificate.label == label)
    ]
    if any(_open(each) and (transport == "HTTP" or each.certificate in certificates) for each in listeners):
        return
    arguments = {
        "transport": transport,
        "port": PORTS[transport],
        "replaces": [each.address for each in listeners],
        "thumbprint": certificates[0].thumbprint if certificates else "",
        "name": wanted.name,
        "label": label,
        "note": note,
    }
    new = transport == "HTTPS" and not certificates
    summary = f"{'replace' if listeners else 'create'} the {transport} listener{', with a new certificate' * new}"
    before = ", ".join(f"port {each.port}{' (disabled)' * (not each.enabled)}" for each in listeners)
    after = f"port {PORTS[transport]}{', new certificate' * new}"
    yield SetupStep(summary, "listener", arguments, (f"{transport} listener", before, after))


def _open(listener: Listener) -> bool:
    return listener.enabled and listener.address == "*" and listener.port == PORTS[listener.transport]


def _rule(wanted: Wanted, actual: WindowsState, transport: str) -> Iterator[SetupStep]:
    name, port = f"drawbridge-v1-winrm-{transport.lower()}", PORTS[transport]
    rule, effect = actual.rules.get(name), f"True Allow Inbound Any TCP {port}"
    if rule and rule.effect == effect and set(map(_source, rule.sources)) == set(map(_source, wanted.allow_from)):
        return
    title = f"WinRM over {transport} (drawbridge.proxmox)"
    arguments = {"name": name, "title": title, "port": port, "sources": wanted.allow_from, "exists": bool(rule)}
    before = f"{rule.effect} from {', '.join(rule.sources)}" if rule else ""
    change = (f"firewall rule {name}", before, f"{effect} from {', '.join(wanted.allow_from)}")
    yield SetupStep(f"open port {port} in every firewall profile", "rule", arguments, change)


def _source(text: str) -> object:
    """Windows gives a prefix back as a mask."""
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return text.lower()


def _label(vm: str) -> str:
    return f"drawbridge.proxmox v1 {vm}"


def _word(on: bool) -> str:
    return "on" if on else "off"


def names_to_keep(declared: set[str], wanted: Wanted, *, trusted: bool) -> set[str]:
    """The connection variables that the role leaves as they are.

    A pin lets CredSSP give a host the password. So only a certificate that is `trusted` to come from the guest itself
    is pinned, and then even where validation is off, which CredSSP would refuse.
    """
    if not trusted:
        return declared | {"proxmox_winrm_certificate", "ansible_port"}
    return declared - {"ansible_winrm_server_cert_validation"} if wanted.credssp else declared
