"""Keeps the playbooks' plumbing off the terminal. Ansible prints every play and task, and no keyword stops that.

Every callback still gets every event. Only the text of a stdout callback that is built on Ansible's default is held
back, only in the collection's own plays and tasks, and not under -v.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any

from ...module_utils._core.errors import Failure
from .._controller.failures import failure_in
from .._controller.running_task import is_for_the_fleet
from .._controller.search_path import is_ours
from .report import failure_report

# In the vars of a task or block that is worth a line only if it changes something or fails.
_QUIET = "__drawbridge_quiet"
_PLUMBING = ("meta", "set_fact", "include_tasks", "include_role")
# With either off, Ansible keeps a task's banner back until its first result.
_FILTERS = ("display_ok_hosts", "display_skipped_hosts")


def tidy_up(callbacks: list[Any]) -> None:
    """Once, with the run's callbacks."""
    for printer in callbacks:
        is_stdout = getattr(printer, "CALLBACK_TYPE", None) == "stdout"
        if is_stdout and hasattr(printer, "_print_task_banner") and not printer._display.verbosity:
            _Editor(printer)


class _Mode(Enum):
    """What becomes of the text of one event."""

    SHOW = auto()  # after the banners that are held
    BRIEF = auto()  # the same, for a failure that has a code
    HEAD = auto()  # the same, for the banner of a task that prints a report before its result
    HOLD = auto()  # until the play or task has something to show
    DROP = auto()


class _Screen:
    """Stands in for the printer's Display. Warnings pass."""

    def __init__(self, display: Any) -> None:
        self.mode = _Mode.SHOW
        self._held: list[list[Callable[[], None]]] = [[]]  # the play's text, and then its task's
        self._display = display

    def __getattr__(self, name: str) -> Any:
        return getattr(self._display, name)

    def begin_play(self) -> None:
        self._held = [[]]

    def begin_task(self) -> None:
        self._held = [self._held[0], []]

    def release(self) -> None:
        for held in self._held:
            while held:
                held.pop(0)()

    def banner(self, *args: Any, **kwargs: Any) -> None:
        # With display_skipped_hosts off, a task's banner comes with its first result, whichever that is.
        self._print(
            partial(self._display.banner, *args, **kwargs), _Mode.HOLD if self.mode is _Mode.DROP else self.mode
        )

    def display(self, *args: Any, **kwargs: Any) -> None:
        self._print(partial(self._display.display, *args, **kwargs), self.mode)

    def _error(self, *args: Any, **kwargs: Any) -> None:
        """Ansible's own account of a failure: the message once more, and lines of our playbook."""
        if self.mode is not _Mode.BRIEF:
            self._print(partial(self._display._error, *args, **kwargs), self.mode)

    def _print(self, text: Callable[[], None], mode: _Mode) -> None:
        if mode is _Mode.HOLD:
            self._held[-1].append(text)
        elif mode is not _Mode.DROP:
            self.release()
            text()


class _Editor:
    """Stands in for the printer's methods. Each of its rules says what becomes of an event's text."""

    def __init__(self, printer: Any) -> None:
        self._in_our_play = self._is_empty = False
        self._told: dict[str, list[Failure]] = {}  # by host
        self._report = ""  # of the failure that is being printed
        self._screen = printer._display = _Screen(printer._display)
        printer.host_label = partial(self._label, printer.host_label)
        printer.get_option = partial(self._option, printer.get_option)
        printer._dump_results = partial(self._dump, printer._dump_results)
        rules: dict[str, Callable[..., _Mode]] = {
            "v2_playbook_on_play_start": self._play,
            "v2_playbook_on_no_hosts_matched": lambda: _unless(self._is_empty),
            "v2_playbook_on_no_hosts_remaining": lambda: _unless(self._in_our_play),
            "v2_playbook_on_task_start": self._task,
            "v2_playbook_on_handler_task_start": self._task,
            "v2_playbook_on_include": lambda included: _unless(self._is_ours(included._task)),
            "v2_playbook_on_stats": self._recap,
            "v2_runner_on_start": lambda _host, task: _unless(self._is_quiet(task)),
            "v2_runner_on_skipped": self._skipped,
            "v2_runner_item_on_skipped": self._skipped,
            "v2_runner_on_ok": self._ok,
            "v2_runner_item_on_ok": self._ok,
            "v2_runner_on_failed": self._failed,
            "v2_runner_on_unreachable": self._failed,
        }
        for event, rule in rules.items():
            setattr(printer, event, partial(self._edit, rule, getattr(printer, event)))

    def _edit(self, rule: Callable[..., _Mode], method: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        self._screen.mode = rule(*args)
        try:
            method(*args, **kwargs)
        finally:
            self._screen.mode = _Mode.SHOW

    def _play(self, play: Any) -> _Mode:
        self._in_our_play = is_ours(play.get_path())
        self._is_empty = self._in_our_play and play.hosts == ["!all"]
        self._screen.begin_play()
        return _Mode.HOLD if self._in_our_play else _Mode.SHOW

    def _task(self, task: Any, *_more: Any) -> _Mode:
        self._screen.begin_task()
        if self._is_quiet(task):
            return _Mode.HOLD
        # The play's banner, since progress does not come by way of the printer.
        self._screen.release()
        if not self._is_ours(task):
            return _Mode.SHOW
        if task.when:
            return _Mode.HOLD
        return _Mode.HEAD if is_for_the_fleet(task) else _Mode.SHOW

    def _recap(self, _stats: Any) -> _Mode:
        self._screen.begin_play()
        return _Mode.SHOW

    def _skipped(self, result: Any) -> _Mode:
        return _unless(self._is_ours(result.task))

    def _ok(self, result: Any) -> _Mode:
        return _unless(self._is_quiet(result.task) and not result.is_changed())

    def _failed(self, result: Any, *_more: Any) -> _Mode:
        # What the planning of Windows ignores becomes a problem of the plan.
        if self._is_quiet(result.task) and result.task.ignore_errors:
            return _Mode.DROP
        if not ("code" in result.result and (failure := failure_in(result.result))):
            return _Mode.SHOW
        told = self._told.setdefault(result.host.name, [])
        is_brief = self._is_ours(result.task)
        self._report = failure_report(result.result, told) if is_brief else ""
        told.append(failure)
        return _Mode.BRIEF if is_brief else _Mode.SHOW

    def _is_quiet(self, task: Any) -> bool:
        is_plumbing = task.action.removeprefix("ansible.builtin.") in _PLUMBING
        return self._is_ours(task) and (is_plumbing or _QUIET in task.get_vars())

    def _is_ours(self, task: Any) -> bool:
        """A roll also runs the user's task files."""
        return self._in_our_play and is_ours(task.get_path())

    def _option(self, get: Callable[..., Any], name: str, *args: Any, **kwargs: Any) -> Any:
        return (self._screen.mode is _Mode.HEAD and name in _FILTERS) or get(name, *args, **kwargs)

    def _label(self, label: Callable[[Any], str], result: Any) -> str:
        """Not `web01 -> localhost`. A task for the whole fleet only borrows its first host."""
        if not self._is_ours(result.task):
            return label(result)
        return "localhost" if is_for_the_fleet(result.task) else str(result.host.name)

    def _dump(self, dump: Callable[..., str], result: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        if self._screen.mode is not _Mode.BRIEF or "code" not in result or kwargs.get("serialize") is False:
            return dump(result, *args, **kwargs)
        return f"{dump({'code': result['code']}, *args, **kwargs).rstrip()}\n{self._report}"


def _unless(is_noise: bool) -> _Mode:
    return _Mode.DROP if is_noise else _Mode.SHOW
