"""Lets `rescue` catch a host that is unreachable. Ansible drops it, and ends the run if it was a batch's only one."""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import CallbackBase

from .running_task import RunningTask


def rescue_the_unreachable(running: RunningTask) -> None:
    """For the rest of this batch. It has to be called in Ansible's main process."""
    callbacks = running.strategy._tqm._callback_plugins
    callbacks[:] = [*(each for each in callbacks if not isinstance(each, _Rescuer)), _Rescuer(running)]


def forget_handlers(running: RunningTask) -> None:
    """Those that the host's failed tasks have notified would run on the system that has come back."""
    running.iterator.get_state_for_host(running.host.name).handler_notifications.clear()
    for handler in (each for each in running.iterator.handlers if each.is_host_notified(running.host)):
        handler.remove_host(running.host)


class _Rescuer(CallbackBase):
    CALLBACK_VERSION = 2.0
    _load_name = "drawbridge.proxmox roll"

    def __init__(self, running: RunningTask) -> None:
        super().__init__()
        self._running = running
        self._init_callback_methods()

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.disabled = True

    def v2_runner_on_unreachable(self, result: Any) -> None:
        iterator, name = self._running.iterator, result.host.name
        dropped = self._running.strategy._tqm._unreachable_hosts
        if name in dropped and iterator.is_any_block_rescuing(iterator.get_state_for_host(name)):
            del dropped[name]
            iterator.mark_host_failed(result.host)
            iterator._play._removed_hosts[:] = [each for each in iterator._play._removed_hosts if each != name]
            self._running.manager.set_nonpersistent_facts(name, {"ansible_failed_result": dict(result.result)})
