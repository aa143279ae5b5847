"""The three tasks of the playbook ssh_config."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..module_utils._core.errors import Failure
from ..module_utils._fleet.findings import listed
from ..module_utils._ssh.shared.route import Route
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._controller.run import display
from ..plugin_utils._play import store
from ..plugin_utils._play.hosts import hosts_of_the_play
from ..plugin_utils._reach.openssh import file
from ..plugin_utils._reach.openssh.blocks import ANY_AGENT, Entries, Files
from ..plugin_utils._reach.openssh.host import entry_of, is_reached_over_ssh

_FILE = "ssh-config"


class ActionModule(OwnAction):
    _requires_connection = False
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        stage = {"begin": self._begin, "find": self._find, "write": self._write}[self._task.args["stage"]]
        try:
            return {"changed": False, **stage(task_vars or {})}
        except Failure as failure:
            return failure.as_failed()

    def _begin(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        files = file.files_of(self.variables)
        hosts = [host.name for host in hosts_of_the_play(self, task_vars) if is_reached_over_ssh(host.variables)]
        # An earlier play of the run may have failed a host, and --limit leaves some out.
        unread = [host for host in task_vars["groups"]["all"] if host not in task_vars["ansible_play_hosts"]]
        store.save(_FILE, {"path": str(files.config), "unread": unread})
        store.save(store.HOSTS, {"all": task_vars["ansible_play_hosts"], "over_ssh": hosts})
        for host in hosts:
            store.save(store.job_of(host), None)
        return {}

    def _find(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        host = self._running.host.name
        entry = entry_of(host, lambda: self._route(task_vars), Files(Path(store.require(_FILE)["path"])))
        store.save(store.job_of(host), asdict(entry))
        return {}

    def _route(self, task_vars: Mapping[str, Any]) -> Route:
        connection = self._shared_loader_obj.connection_loader.get("drawbridge.proxmox.ssh", self._play_context)
        variables = connection._resolve_option_variables(task_vars, self._templar._engine)
        connection.set_options({"remote_user": self._task.remote_user} if self._task.remote_user else {}, variables)
        route: Route = connection.route(ANY_AGENT)
        return route

    def _write(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        begun = store.require(_FILE)
        files = Files(Path(begun["path"]))
        found = {host: store.load(store.job_of(host)) for host in store.require(store.HOSTS)["over_ssh"]}
        kept = {*begun["unread"], *(host for host, each in found.items() if not each or each["keeps_earlier"])}
        remarks = {host: each["remark"] for host, each in found.items() if each and each["remark"]}
        every = task_vars["groups"]["all"]
        spellings = Counter(host.lower() for host in every)
        twins = [host for host in every if spellings[host.lower()] > 1]
        remarks |= {host: "left out, since ssh does not tell names apart by case" for host in twins if host in found}
        before = file.read(files)
        fresh = (Entries(**each["entries"]) for each in found.values() if each)
        entries = file.merged(file.parse(before, files), kept, fresh, (host for host in every if host not in twins))
        changes = {path: text for path, text in file.render(entries, files).items() if text != before[path]}
        for path, text in () if self._task.check_mode else changes.items():
            file.write(path, text)
        hosts = [host for host in every if host in entries.blocks]
        display.display("\n".join(self._report(files, hosts, remarks, kept)))
        diff = [
            {"before_header": str(path), "after_header": str(path), "before": before[path], "after": text}
            for path, text in changes.items()
        ]
        return {"changed": bool(changes), **({"diff": diff} if self._task.diff else {})}

    def _report(self, files: Files, hosts: list[str], remarks: Mapping[str, str], kept: set[str]) -> Iterator[str]:
        for remark in dict.fromkeys(remarks.values()):
            yield f"{listed([host for host in remarks if remarks[host] == remark])}: {remark}."
        if as_before := [host for host in hosts if host in kept]:
            yield f"{listed(as_before)}: kept as before."
        verb = "would have" if self._task.check_mode else "has"
        yield f"{files.config} {verb} {len(hosts)} host{'s' * (len(hosts) != 1)}.\n"
