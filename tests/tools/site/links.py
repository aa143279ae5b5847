"""Follows the links of a built site."""

import os
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class _Page(HTMLParser):
    def __init__(self, file: Path) -> None:
        super().__init__()
        self.anchors: set[str] = set()
        self.links: set[str] = set()
        self.loads: set[str] = set()
        self.feed(file.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and name == "id":
                self.anchors.add(value)
            elif value and name in ("href", "src"):
                (self.links if tag == "a" else self.loads).add(value)


def broken_links(site: Path) -> list[str]:
    """Those to a missing file or anchor, and whatever a page would load from another host."""
    pages = {file: _Page(file) for file in sorted(site.rglob("*.html"))}

    def works(file: Path, link: str) -> bool:
        url = urlsplit(link)
        if url.scheme or url.netloc:
            return link not in pages[file].loads
        target = Path(os.path.normpath(file.parent / unquote(url.path))) if url.path else file
        return target.is_file() and (not url.fragment or unquote(url.fragment) in pages[target].anchors)

    links = ((file, link) for file, page in pages.items() for link in sorted(page.links | page.loads))
    return [f"{file.relative_to(site)}: broken link {link}" for file, link in links if not works(file, link)]
