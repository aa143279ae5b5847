"""The Markdown of the site. A page keeps its path, so an error's docs/errors.md#code is docs/errors.html#code."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .plugin_pages import PLUGIN_PAGES, PLUGIN_TITLE

CONTENTS = Path("docs/README.md")
_FRONT_PAGE = Path("README.md")
_NOT_IN_THE_NAVIGATION = "---\norphan: true\n---\n"
# Code comes first, so that what looks like a link inside it stays as it is.
_LINK = re.compile(r"(?ms)^ *(`{3,}).*?^ *\1|`[^`\n]*`|\]\((?!\w+:)(?P<path>[^)#\s]+)(?P<anchor>#[^)\s]*)?\)")
_LANGUAGES = {".yml": "yaml", ".py": "python", ".xml": "xml", ".toml": "toml", ".cfg": "ini", ".sh": "sh"}
_MOST_FILES_SHOWN = 40


def manual_pages(root: Path) -> dict[str, str]:
    """By file name: the manual, a page for each part of its contents, and one for each other file that it links to."""
    texts = {page: (root / page).read_text() for page in (_FRONT_PAGE, CONTENTS)}
    texts[_FRONT_PAGE] += _toctree([*_navigation(root, texts[CONTENTS], "##", texts)])
    texts[CONTENTS] = _NOT_IN_THE_NAVIGATION + texts[CONTENTS]
    # Sphinx refuses those that the contents have left out.
    texts = {page.relative_to(root): page.read_text() for page in root.glob("docs/**/*.md")} | texts
    while others := {path for page, text in texts.items() for path in _targets(root, page, text)} - set(texts):
        texts |= {path: _NOT_IN_THE_NAVIGATION + _shown(root, path) for path in others}
    return {f"{_name(page)}.md": _relinked(page, text) for page, text in texts.items()}


def _navigation(root: Path, contents: str, level: str, texts: dict[Path, str]) -> Iterator[str]:
    """The entries for a piece of the contents, whose pages it adds to `texts`. A line such as `Windows:` is a ###."""
    intro, *sections = re.split(rf"(?m)^{level} ", re.sub(r"(?m)^(\w[\w ]*):$", r"### \1", contents))
    for page in _targets(root, CONTENTS, intro if level != "##" else ""):
        if page.suffix == ".md" and page not in texts:
            texts[page] = (root / page).read_text()
            yield f"/{_name(page)}"
    for section in sections:
        slug = "-".join(re.findall(r"\w+", section.partition("\n")[0].lower()))
        entries = [*_navigation(root, section, f"{level}#", texts)]
        entries += [f"{PLUGIN_TITLE} </{PLUGIN_PAGES}/index>"] if slug == "reference" else []
        part = CONTENTS.with_name(f"contents-{slug}.md")
        texts[part] = "# " + re.sub(rf"(?m)^{level}(#+ )", r"#\1", section) + _toctree(entries)
        yield f"/{_name(part)}"


def _toctree(entries: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", "", *entries, "```", ""])


def _name(path: Path) -> str:
    """Of its page on the site, without the ending."""
    if path == _FRONT_PAGE:
        return "index"
    # Web servers hide a name that starts with a dot.
    return re.sub(r"(^|/)\.+", r"\1", str(path.with_suffix("") if path.suffix == ".md" else "files" / path))


def _target(page: Path, link: re.Match[str]) -> Path:
    return Path(os.path.normpath(page.parent / link["path"]))


def _targets(root: Path, page: Path, text: str) -> list[Path]:
    """Only what the repository has. Any other link stays broken, and is reported with the rest."""
    paths = (_target(page, link) for link in _LINK.finditer(text) if link["path"])
    return [path for path in paths if ".." not in path.parts and (root / path).exists()]


def _relinked(page: Path, text: str) -> str:
    def on_the_site(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        address = os.path.relpath(f"{_name(_target(page, link))}.html", Path(_name(page)).parent)
        return f"]({address}{link['anchor'] or ''})"

    return _LINK.sub(on_the_site, text)


def _shown(root: Path, path: Path) -> str:
    """A file outside the manual. Of a directory, only the files that git tracks."""
    if (root / path).is_file():
        return (root / path).read_text() if path.suffix == ".md" else f"# {path}\n\n{_listing(root / path)}"
    tracked = subprocess.run(["git", "ls-files"], cwd=root / path, capture_output=True, text=True, check=True)
    names = tracked.stdout.splitlines()
    if len(names) > _MOST_FILES_SHOWN:
        return f"# {path}\n\nThe repository has these files there.\n\n```text\n{tracked.stdout}```\n"
    readme = [f"Start with its [README]({path.name}/README.md)."] if "README.md" in names else []
    files = (f"## `{name}`\n\n{_listing(root / path / name)}" for name in names if name != "README.md")
    return "\n\n".join([f"# {path}", *readme, *files])


def _listing(file: Path) -> str:
    return f"`````{_LANGUAGES.get(file.suffix, 'text')}\n{file.read_text().rstrip()}\n`````\n"
