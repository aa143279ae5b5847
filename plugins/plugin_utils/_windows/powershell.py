"""Calls a script from a package's scripts/ in a guest, through any connection or the agent.

A script costs a third of what a module does, which counts when polling. It and its values, passwords among them, travel
on standard input, so no value is ever code or part of a command line. Both ways are base64, which no code page garbles.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from .._agent.clixml import plain_errors
from .._agent.model import CommandResult

Run: TypeAlias = Callable[[str, bytes], CommandResult]  # a command line and its input

_POWERSHELL = "PowerShell -NoProfile -NonInteractive -ExecutionPolicy Unrestricted -EncodedCommand"
_FRAME = Path(__file__).parent / "scripts/run.ps1"


class ScriptFailed(Exception):
    """A script or a module failed on the host. The argument is the host's message."""

    def __init__(self, message: str, result: Mapping[str, Any]) -> None:
        super().__init__(message)
        self.result = result


def call_script(run: Run, script: Path, given: Mapping[str, Any]) -> Any:
    """What the script returns for its parameter `given`. A common.ps1 beside it is loaded first."""
    common = script.with_name("common.ps1")
    job = {"common": _source(common) if common.exists() else "", "script": _source(script), "given": given}
    command = f"{_POWERSHELL} {base64.b64encode(_source(_FRAME).encode('utf-16-le')).decode()}"
    outcome = run(command, base64.b64encode(json.dumps(job).encode()) + b"\r\n")
    if not (line := re.search(rb"(?m)answer:([\w+/=]+)\s*$", outcome.stdout)):
        said = plain_errors(outcome.stderr).decode(errors="replace")[-500:]
        raise ScriptFailed(f"PowerShell exited with {outcome.status}. {said}", {})
    answer = json.loads(base64.b64decode(line[1]))
    if "error" in answer:
        raise ScriptFailed(answer["error"], answer)
    return answer["value"]


def _source(script: Path) -> str:
    return script.read_text(encoding="utf-8")
