"""Run the real ansible-playbook with a clean configuration, and read back what each task returned."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

BIN = Path(sys.executable).parent
QUICKSTART = (sys.executable, Path(__file__).parent / "quickstart")
COLLECTION = "drawbridge.proxmox"

Plays = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Result:
    host: str
    task: str  # "role : name" inside a role
    status: str  # ok, changed, failed, skipped or unreachable
    result: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True)
class Run:
    rc: int
    output: str  # stdout and stderr together
    results: list[Result] = field(repr=False)
    stats: dict[str, dict[str, int]]  # by host: ok, changed, failures, unreachable, skipped, rescued, ignored
    artifacts: dict[str, Any] = field(repr=False)


def playbook(
    env: Mapping[str, str],
    plays: str | Path | Plays,
    *args: str | Path,
    inventory: Mapping[str, Any] | str | Path | None = None,
) -> Run:
    """Run a playbook given by name, by path or as a list of plays. `env` is laid over a cleaned environment."""
    with tempfile.TemporaryDirectory(prefix="play-") as name:
        scratch = Path(name)
        argv = [*QUICKSTART, "playbook", _as_file(plays, scratch / "playbook.yml"), *args]
        if inventory is not None:
            argv += ["-i", _as_file(inventory, scratch / "inventory.yml")]
        # A file, not a pipe: a background process that inherits it can't keep us waiting.
        with (scratch / "output").open("w") as output:
            done = subprocess.run(
                argv,
                env={**_environment(scratch), **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                check=False,
            )
        entries = [json.loads(line) for line in (scratch / "record.jsonl").read_text().splitlines()]
        end = next((entry for entry in reversed(entries) if "stats" in entry), {})
        return Run(
            rc=done.returncode,
            output=(scratch / "output").read_text(errors="replace"),
            results=[Result(**entry) for entry in entries if "stats" not in entry],
            stats=end.get("stats", {}),
            artifacts=end.get("artifacts", {}),
        )


def task(
    env: Mapping[str, str],
    module: str,
    /,
    *,
    check: bool = False,
    keywords: Mapping[str, Any] | None = None,
    **args: Any,
) -> dict[str, Any]:
    """Run one task on localhost and return its result, failed or not. A short name means our own module."""
    step = {module if "." in module else f"{COLLECTION}.{module}": args, **(keywords or {})}
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": [step]}]
    run = playbook(env, plays, *(["--check"] if check else []))
    assert run.results, f"The task did not run:\n{run.output}"
    return run.results[-1].result


def _as_file(source: Any, path: Path) -> str | Path:
    if isinstance(source, str | Path):
        return source
    # Through JSON, so that paths and tuples become plain YAML.
    path.write_text(yaml.safe_dump(json.loads(json.dumps(source, default=str)), sort_keys=False))
    return path


def _environment(scratch: Path) -> dict[str, str]:
    (scratch / "ansible.cfg").touch()
    (scratch / "record.jsonl").touch()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PROXMOX_", "ANSIBLE_"))}
    inherited.pop("SSH_AUTH_SOCK", None)
    return inherited | {
        "PATH": f"{BIN}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_CONFIG": str(scratch / "ansible.cfg"),
        "ANSIBLE_HOME": str(scratch / "home"),
        "ANSIBLE_NOCOLOR": "1",
        # By default, a run that waits wakes up a thousand times a second.
        "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.005",
        "ANSIBLE_LOCALHOST_WARNING": "0",
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "0",
        "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).parent / "callbacks"),
        "ANSIBLE_CALLBACKS_ENABLED": "record",
        "RECORD_FILE": str(scratch / "record.jsonl"),
    }
