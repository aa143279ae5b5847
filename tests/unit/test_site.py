"""What `make site` does around Sphinx."""

import re
import subprocess

import pytest
from tools.site.links import broken_links
from tools.site.pages import manual_pages

from support.manual import ROOT


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def navigation(text):
    return "".join(re.findall(r"\{toctree\}\n:hidden:\n(.*?)```", text, re.DOTALL)).split()


def test_the_contents_have_every_page_of_the_manual():
    pages = manual_pages(ROOT)
    listed = {f"{entry[1:]}.md" for text in pages.values() for entry in navigation(text)}
    assert {name for name in pages if name.startswith("docs/")} - listed == {"docs/README.md"}


def test_the_navigation_follows_the_contents_and_links_lead_to_pages(tmp_path):
    contents = "[a](a.md)\n## How to\n| [b](b.md#x) |\n\nWindows:\n\n- [a](a.md), [b](b.md)\n## More\n[c](../C.md)\n"
    page = "[home](../README.md#top) [k3s](../k3s/) `[x](b.md)` [web](https://example.com/b.md)\n```\n[x](b.md)\n```\n"
    write(tmp_path, {"README.md": "", "C.md": "", "docs/README.md": contents, "docs/a.md": page, "docs/b.md": ""})
    write(tmp_path, {"k3s/fleet.yml": "tracked", "k3s/token.env": "secret"})
    subprocess.run("git init -q && git add k3s/fleet.yml", shell=True, cwd=tmp_path, check=True)
    pages = manual_pages(tmp_path)
    assert {name: entries for name, text in pages.items() if (entries := navigation(text))} == {
        "index.md": ["/docs/contents-how-to", "/docs/contents-more"],
        "docs/contents-how-to.md": ["/docs/b", "/docs/contents-windows"],
        "docs/contents-windows.md": ["/docs/a"],
        "docs/contents-more.md": ["/C"],
    }
    assert pages["docs/a.md"] == page.replace("README.md", "index.html").replace("k3s/", "files/k3s.html")
    assert "tracked" in pages["files/k3s.md"] and "secret" not in pages["files/k3s.md"]


@pytest.mark.parametrize(
    ("html", "is_broken"),
    [
        ('<a href="../b.html#vm_locked">', False),
        ('<a href="https://example.com/">', False),
        ('<a href="../b.html#vm-locked">', True),
        ('<a href="#vm_locked">', True),
        ('<a href="b.html">', True),
        ('<script src="https://example.com/a.js"></script>', True),
        ('<link href="//example.com/a.css">', True),
    ],
)
def test_a_link_is_followed(tmp_path, html, is_broken):
    write(tmp_path, {"docs/a.html": html, "b.html": '<a id="vm_locked"></a>'})
    assert len(broken_links(tmp_path)) == is_broken
