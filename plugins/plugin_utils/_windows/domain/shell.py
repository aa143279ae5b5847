"""Runs the scripts in scripts/ on a host. A script costs a third of what a module does, which counts when polling."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....module_utils._core.errors import Failure
from ..._agent.clixml import plain_errors
from .actual import DomainState, parse_actual
from .refusals import ERROR_NUMBERS

_SCRIPTS = Path(__file__).parent / "scripts"
_POWERSHELL = "PowerShell -NoProfile -NonInteractive -ExecutionPolicy Unrestricted -EncodedCommand"


class ScriptFailed(Exception):
    """A script or a module failed on the host. The argument is the host's message."""

    def __init__(self, message: str, result: Mapping[str, Any]) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class Shell:
    execute: Callable[[str, bytes], tuple[int, bytes, bytes]]  # a command line and its input

    def read(self, question: Mapping[str, Any]) -> DomainState:
        try:
            return parse_actual(self.script("read", **question, errors=ERROR_NUMBERS))
        except ScriptFailed as error:
            raise Failure(
                "domain_state_unreadable",
                f"The host's domain membership could not be read: {str(error).rstrip('. ')}.",
                fix="Connect as an administrator, to Windows with PowerShell 5.1 or later. AppLocker or App Control "
                "must not hold that account to PowerShell's constrained language.",
            ) from None

    def script(self, script: str, /, **given: Any) -> Any:
        job = json.dumps({"script": _source(script), "given": given})
        command = f"{_POWERSHELL} {base64.b64encode(_source('run').encode('utf-16-le')).decode()}"
        status, stdout, stderr = self.execute(command, base64.b64encode(job.encode()) + b"\r\n")
        if not (line := re.search(rb"answer:([\w+/=]+)", stdout)):
            raise ScriptFailed(
                f"PowerShell exited with {status}. {plain_errors(stderr).decode(errors='replace')[-500:]}", {}
            )
        answer = json.loads(base64.b64decode(line[1]))
        if "error" in answer:
            raise ScriptFailed(answer["error"], answer)
        return answer["value"]


def _source(name: str) -> str:
    return (_SCRIPTS / f"{name}.ps1").read_text(encoding="utf-8")
