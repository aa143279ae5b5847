"""The options of the datacenter. Only the style of tags is simulated."""

from typing import Any

from ..errors import not_simulated
from ..request import Request
from ..routes import needs, route
from ..schema.fields import FLAG, text

_TAG_STYLE = {
    "case-sensitive": FLAG,
    "color-map": text(pattern=r"[\w+.-]+(:[0-9a-fA-F]{6}){1,2}(;[\w+.-]+(:[0-9a-fA-F]{6}){1,2})*"),
    "ordering": text(enum=["config", "alphabetical"]),
    "shape": text(enum=["full", "circle", "dense", "none"]),
}


@route("GET", "/cluster/options")
def options(request: Request) -> dict[str, Any]:
    """Everyone sees the style of tags, with or without Sys.Audit."""
    style = {name: int(value) if value.isdecimal() else value for name, value in request.state.tag_style.items()}
    return {"allowed-tags": [], **({"tag-style": style} if style else {})}


@route("PUT", "/cluster/options", needs("/", "Sys.Modify"), {"tag-style": text(_TAG_STYLE)})
def set_options(request: Request) -> None:
    for name in request.params.keys() - {"tag-style"}:
        raise not_simulated(f"the datacenter option '{name}'")
    fields = (field.partition("=") for field in request.params.get("tag-style", "").split(",") if field)
    request.state.tag_style = {name: value for name, _equals, value in fields}
