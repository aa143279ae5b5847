"""Fills in the options that a connection's inventory leaves open, from what is found out about its guest."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from ansible.plugins.loader import action_loader

from ...module_utils._core.errors import Failure
from ...module_utils._core.settings import LOAD_THE_TOKEN
from .._controller.variables import OwnOptions
from .host import GuestHost, host_of, may_be_a_guest
from .memory import Answer, Recollection

_T = TypeVar("_T")


class Guided(OwnOptions):
    """For connection plugins, ahead of their base class. Each says in `_found` what it fills in."""

    _options: dict[str, Any]
    _replaced: dict[str, Any]  # the options that were filled in, as they were before
    _failure: Failure | None
    _doubt: str | None  # the code of the failure that has the cluster asked again

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._start({}, {})
        super().__init__(*args, **kwargs)

    def _found(self, host: GuestHost) -> Mapping[str, Any]:
        raise NotImplementedError

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        # Ansible keeps one connection for the items of a loop, whose variables may differ.
        self._start(task_keys or {}, direct or {})
        super().set_options(task_keys, var_options, direct)  # type: ignore[misc]
        # Ansible builds a command for the user and the shell before it connects. An error has to wait until then.
        if self._may_find and multiprocessing.parent_process() and _connects(self._keywords):
            try:
                self.find_guest()
            except Failure as failure:
                self._failure = failure

    def set_option(self, option: str, value: Any) -> None:
        self._replaced.pop(option, None)
        super().set_option(option, value)  # type: ignore[misc]

    def update_vars(self, variables: dict[str, Any]) -> None:
        """Ansible copies the options into the task's variables, where what was found would pass for the user's."""
        filled, self._options = self._options, {**self._options, **self._replaced}
        try:
            super().update_vars(variables)  # type: ignore[misc]
        finally:
            self._options = filled

    def do_without_guest(self) -> None:
        self._is_settled = True

    def find_guest(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure
        if self._is_settled or not self._may_find:
            return
        self._options.update(self._replaced)
        self._replaced = {}
        for name, value in {**self._host.declared_route, **self._found(self._host)}.items():
            self._replaced[name], self._options[name] = self._options.get(name), value
        self._is_settled = True

    def _recall(self, question: object, ask: Callable[[], Answer]) -> Answer:
        def asking() -> Answer:
            self._is_fresh = True
            return ask()

        memory, self._was_told = Recollection([type(self).__module__, question]), True
        if self._only_recalls:
            return memory.last() or {}
        return memory.renew(asking) if self._doubt else memory.recall(asking)

    def _with_guest(self, connect: Callable[[], _T], *doubts: str, always: tuple[str, ...] = ()) -> _T:
        """After a failure with one of these codes, an answer from earlier in the run is asked for again."""
        self.find_guest()
        try:
            connected, self._is_fresh = connect(), False
        except Failure as failure:
            is_fresh, self._is_fresh = self._is_fresh, False
            is_doubtful = failure.code in always or (failure.code in doubts and not is_fresh)
            if not (self._was_told and is_doubtful and self._finds_another_way(failure)):
                raise self._with_hint(failure) from None
            return connect()
        return connected

    def _with_hint(self, failure: Failure) -> Failure:
        """A declared host that was dialled by its name most likely lacks the settings, and no DNS record."""
        if failure.code not in ("ssh_unreachable", "winrm_unreachable") or not self._may_find:
            return failure
        if self._host.has("ansible_host") or not self._host.is_a_guest(has_address=False) or self._host.has_api:
            return failure
        has_host = "api_host" in self._host.settings
        cause = f"The VM's address was not looked up, since no API {'token' if has_host else 'host'} is set."
        fix = LOAD_THE_TOKEN if has_host else "Set PROXMOX_HOST and an API token."
        return Failure(
            failure.code, f"{cause} Its name was tried: {failure.cause}", fix=f"{fix} Or else: {failure.fix}"
        )

    def _finds_another_way(self, failure: Failure) -> bool:
        before, self._is_settled, self._doubt = dict(self._options), False, failure.code
        try:
            self.find_guest()
        finally:
            self._doubt, self._is_fresh = None, False
        return self._options != before

    def _recall_guest(self) -> None:
        """Without a request, for Ansible's main process."""
        if self._is_settled or self._failure:
            return
        self._only_recalls = True
        try:
            self.find_guest()
        finally:
            self._only_recalls = self._is_settled = False

    @property
    def _may_find(self) -> bool:
        templar = self._own_templar
        return bool(templar and self._options["find_guest"] and may_be_a_guest(templar.available_variables))

    @cached_property
    def _host(self) -> GuestHost:
        return host_of(self._own_templar, delegates=bool(self._keywords.get("delegate_to")))

    def _start(self, keywords: Mapping[str, Any], direct: Mapping[str, Any]) -> None:
        vars(self).pop("_host", None)
        self._keywords, self._direct = keywords, direct
        self._replaced, self._failure, self._doubt = {}, None, None
        self._is_settled = self._is_fresh = self._was_told = self._only_recalls = False


def _connects(keywords: Mapping[str, Any]) -> bool:
    if not (name := keywords.get("_resolved_action") or keywords.get("action")):
        return False
    action = action_loader.get(name, class_only=True) if action_loader.has_plugin(name) else None
    return bool(getattr(action, "_requires_connection", True))
