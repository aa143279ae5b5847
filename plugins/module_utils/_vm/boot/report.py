"""What the files that cloud-init leaves in a guest say about a boot. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..._core.errors import Failure
from ..seed.text import as_mapping

# cloud-init only warns when it throws user-data away. An empty part loses nothing.
_DROPPED = re.compile(
    r"Ignoring jinja template|Failed loading yaml blob|Failed calling handler|Failed at registering python file"
    r"|Unhandled (non-multipart|unknown content-type)|Failed at merging in cloud config part(?!.*: empty cloud config)"
)
_LONGEST_WARNING = 200


@dataclass(frozen=True)
class Report:
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    skipped: str | None = None  # why cloud-init never used the VM's drive
    reader: str | None = None  # what an image without cloud-init has instead


@dataclass(frozen=True)
class PowerState:
    mode: str
    delay: int  # seconds
    certain: bool  # False if a command in the guest decides


def is_finished(status: str | None) -> bool:
    return bool(_stages(_body(status)).get("modules-final", {}).get("finished"))


def parse_report(status: str | None, result: str | None) -> Report | None:
    """From status.json and result.json. None until one of them says that the boot is over."""
    stages, summary = _stages(_body(status)), _body(result)
    if "errors" not in summary and not is_finished(status):
        return None
    errors = [str(error) for each in (*stages.values(), summary) for error in _listed(each.get("errors"))]
    warnings = list(_recoverable(stages))
    # What follows the colon can quote the user-data.
    errors += [re.split(r": |\n", warning)[0] for warning in warnings if _DROPPED.match(warning)]
    others = [warning.partition("\n")[0][:_LONGEST_WARNING] for warning in warnings if not _DROPPED.match(warning)]
    fell_back = "DataSourceNone" in str({**_body(status), **summary}.get("datasource"))
    return Report(
        tuple(dict.fromkeys(errors)), tuple(dict.fromkeys(others)), "it found no data source" if fell_back else None
    )


def parse_power_state(*configs: str | None) -> PowerState | None:
    """From the merged cloud-configs, strongest first."""
    wanted: dict[str, Any] = {}
    for config in reversed(configs):
        try:
            section = as_mapping("user_data", config or "").get("power_state")
        except Failure:
            continue
        wanted |= section if isinstance(section, dict) else {}
    minutes = re.fullmatch(r"now|\+?(\d+)", str(wanted.get("delay", "now")))
    condition = wanted.get("condition", True)
    if wanted.get("mode") not in ("reboot", "poweroff", "halt") or minutes is None or condition is False:
        return None
    return PowerState(wanted["mode"], 60 * int(minutes[1] or 0), condition is True)


def ran_in_this_boot(semaphore: str | None, proc_stat: str | None) -> bool | None:
    """cloud-init writes its pid and the time to a semaphore when it begins a once-only job. None if unknown."""
    ran = re.fullmatch(r"\d+: (\d+(?:\.\d+)?)\s*", semaphore or "")
    booted = re.search(r"^btime (\d+)$", proc_stat or "", re.MULTILINE)
    return float(ran[1]) >= int(booted[1]) if ran and booted else None


def _body(text: str | None) -> dict[str, Any]:
    """The guest wrote it, so it can be anything."""
    try:
        body = json.loads(text or "")["v1"]
    except (ValueError, KeyError, TypeError):
        return {}
    return body if isinstance(body, dict) else {}


def _stages(status: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: stage for name, stage in status.items() if isinstance(stage, dict)}


def _recoverable(stages: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for stage in stages.values():
        levels = stage.get("recoverable_errors")
        for level, messages in levels.items() if isinstance(levels, dict) else ():
            yield from map(str, _listed(messages) if level != "DEPRECATED" else ())


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []
