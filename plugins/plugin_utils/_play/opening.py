"""Says so when Ansible is about to pass over a playbook in silence: for its tags, or for want of hosts.

No task of the playbooks has a tag, so each runs whole or not at all, and then no task could say anything.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from ansible.constants import LOCALHOST

from ...module_utils._core.errors import Failure, invalid_option
from .._controller.run import display
from .._controller.running_task import RunningPlaybook, running_playbook
from .._controller.search_path import is_ours
from .._inventory.completeness import gaps_in

_HAND_OVER = "Later plays then reach a guest only if it has ansible_connection: drawbridge.proxmox.ssh or winrm."
_UNUSABLE = 4  # Ansible's exit status for a playbook that it cannot run


def announce(variables: Mapping[str, Any], *, needs_hosts: bool) -> None:
    """Call it while Ansible works out the hosts of a playbook's first play."""
    run = running_playbook()
    if run is None or run.queue is None:
        return
    name = f"drawbridge.proxmox.{run.play.vars.get('__drawbridge_playbook') or Path(run.play.get_path()).stem}"
    if not _is_selected(run.play, variables):
        _say_skipped(name, run, variables)
    elif needs_hosts and not run.inventory.hosts:
        _say_empty(name, run)


def _is_selected(play: Any, variables: Mapping[str, Any]) -> bool:
    """Ansible ends each role with a task of its own that always runs."""
    return any(not task.implicit for block in play.tasks for task in block.filter_tagged_tasks(variables).get_tasks())


def _say_skipped(name: str, run: RunningPlaybook, variables: Mapping[str, Any]) -> None:
    is_narrowed = "all" not in run.play.only_tags
    tags = f"--tags {','.join(sorted(run.play.only_tags))}"
    could_run = (not is_ours(play.get_path()) or _is_selected(play, variables) for play in run.plays)
    if is_narrowed and run.is_alone and not any(could_run):
        cause = f"{tags} selects nothing: {name} runs whole or not at all, and its tasks have no tags."
        _stop(invalid_option(cause, fix="Leave out --tags, or the job tags in AWX. To choose hosts, use --limit."))
    if run.play.tags:
        _say_once(f"{name} is skipped, as the tags on its import say.")
        return
    chosen = tags if is_narrowed else f"--skip-tags {','.join(sorted(run.play.skip_tags))}"
    how = "Give its import a tag, to run it with that one."
    if name.endswith(".up"):
        how = f"{_HAND_OVER} To run it whatever the tags are, give its import tags: always."
    display.warning(f"{chosen} skips all of {name}. {how}")


@cache
def _say_once(text: str) -> None:
    """prune begins twice. Ansible does the same for warnings."""
    display.display(text)


def _say_empty(name: str, run: RunningPlaybook) -> None:
    """An inventory that is whole may be empty, as a dynamic one is after down."""
    if not run.inventory._inventory.processed_sources:
        cause = f"{name} has no hosts: no inventory was given, or none could be read."
        fix = "Give it with -i, as in -i fleet.yml. If you did, Ansible's warnings above say what is wrong with it."
    elif gaps := gaps_in(run.inventory):
        cause = f"{name} has no hosts. {' '.join(gaps)}"
        fix = "In a YAML inventory, a group has its hosts in `hosts:` and variables in `vars:`. Check the indentation."
    else:
        display.warning(f"The inventory has no hosts, so {name} has nothing to do.")
        return
    if run.is_alone and not any(map(_may_do_without_hosts, run.plays)):
        _stop(invalid_option(cause, fix=fix))
    display.warning(f"{cause} {fix}")


def _may_do_without_hosts(play: Any) -> bool:
    return not is_ours(play.get_path()) and any(word in str(play.hosts) for word in (*LOCALHOST, "{{"))


def _stop(failure: Failure) -> NoReturn:
    """Ansible would blame an exception on the keyword `hosts`, and quote our playbook."""
    display.error(str(failure))
    raise SystemExit(_UNUSABLE)
