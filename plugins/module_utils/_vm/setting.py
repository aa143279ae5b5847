"""The row of an option that is stored as it is given. It is all that a plain config key or field needs."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.options import Option


@dataclass(frozen=True, kw_only=True)
class Setting(Option):
    """It is stored in one config `key`, or in one `field` of a property string. A list is joined by `;`."""

    key: str = ""
    field: str = ""

    @property
    def stored_as(self) -> str:
        is_in_an_option = not self.key or self.key in ("cpu", "startup")
        return f".{self.field}" if self.field and is_in_an_option else self.key
