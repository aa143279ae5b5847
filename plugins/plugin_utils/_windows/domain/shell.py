"""The domain roles' scripts on one host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....module_utils._core.errors import Failure
from ..powershell import Run, ScriptFailed, call_script
from .actual import DomainState, parse_actual
from .refusals import ERROR_NUMBERS

_SCRIPTS = Path(__file__).parent / "scripts"


@dataclass(frozen=True)
class Shell:
    run: Run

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
        return call_script(self.run, _SCRIPTS / f"{script}.ps1", given)
