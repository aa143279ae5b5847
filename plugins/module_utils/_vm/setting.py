"""The row of an option that is stored as it is given. It is all that a plain config key or field needs."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.options import Option


@dataclass(frozen=True, kw_only=True)
class Setting(Option):
    """It is stored in one config `key`, or in one `field` of a property string. A list is joined by `;`."""

    key: str = ""
    field: str = ""
