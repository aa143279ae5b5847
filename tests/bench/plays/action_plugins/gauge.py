"""Writes the broker's size to the file `dest`. With `src`, it first times an upload over the task's connection."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path

from ansible.plugins.action import ActionBase

from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.broker import broker_socket


def _peak_mib(process):
    return int(re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())[1]) / 1024


def _broker():
    directory = str(Path(broker_socket()).parent).encode()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if directory in (process / "cmdline").read_bytes():
                return process
    raise LookupError("There is no broker.")


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        args = self._task.args
        started = time.perf_counter()
        if "src" in args:
            self._connection.put_file(args["src"], args["remote"])
        seconds = time.perf_counter() - started
        broker = _broker()
        measured = {
            "seconds": seconds,
            "worker_mib": _peak_mib(Path("/proc/self")),
            "broker_mib": _peak_mib(broker),
            "descriptors": len(list((broker / "fd").iterdir())),
            "threads": len(list((broker / "task").iterdir())),
        }
        Path(args["dest"]).write_text(json.dumps(measured))
        return {"changed": False}
