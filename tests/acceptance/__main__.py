import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure

from .checks import Check, Checks
from .report import Report, scrubbed, secrets_of
from .scope import Refusal, parse_scope
from .site import Site

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SWEEP = "Everything is removed again"


def main() -> int:
    secrets = secrets_of(os.environ)
    destination = Path(os.environ.get("REPORT") or "dist/acceptance.md")
    try:
        scope = parse_scope(os.environ)
        site = Site(scope, os.environ)
        facts = site.admit()
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.write_text("")
    except (Refusal, Failure, OSError) as refusal:
        print(scrubbed(str(refusal), secrets), file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="acceptance-") as scratch:
        checks = Checks(scope, site, os.environ, Path(scratch))
        report = Report({*secrets, checks.password}, facts)
        try:
            _run(site, checks, report)
        finally:
            destination.write_text(report.text())
    print(f"{'Passed' if report.passed else 'FAILED'}. The report is in {destination}.")
    return 0 if report.passed else 1


def _run(site: Site, checks: Checks, report: Report) -> None:
    first = {"Nothing is left of an earlier run": site.sweep, **checks.before_vms()}
    report.expect([*first, *checks.with_vms(), _SWEEP])
    # Killed, ansible-playbook would leave workers that make VMs after the sweep. So a stop waits for it to end.
    stopped = threading.Event()
    for stop in _STOPS:
        signal.signal(stop, lambda *_frame: stopped.set())
    try:
        for title, check in {**first, **checks.with_vms()}.items():
            if stopped.is_set() or (not _undisturbed(report, title, check) and title in first):
                break
    finally:
        _undisturbed(report, _SWEEP, site.sweep)


def _undisturbed(report: Report, title: str, check: Check) -> bool:
    """A terminal signals ansible-playbook too, which inherits this mask. Our handlers run once it is lifted."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGHUP))
    try:
        return report.attempt(title, check)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


sys.exit(main())
