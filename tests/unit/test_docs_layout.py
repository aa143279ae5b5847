"""Every link and every path of a page leads somewhere, and the manual has the form that it promises."""

import re

import pytest

from support.docs.blocks import PAGES, prose_of
from support.manual import ROOT

CONTENTS = ROOT / "docs/README.md"


def links(page):
    """Each one's file and anchor."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    text = prose_of(page.read_text())
    headings = (re.sub(r"[^\w -]", "", each.lower()) for each in re.findall(r"^#+ (.*)", text, re.MULTILINE))
    return {each.replace(" ", "-") for each in headings} | set(re.findall(r'<a id="([\w-]+)">', text))


def dead(targets):
    return sorted(
        f"{file.relative_to(ROOT)}#{anchor}"
        for file, anchor in set(targets)
        if not file.exists() or (anchor and anchor not in anchors(file))
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_of_a_page(page):
    assert dead(links(page)) == []


@pytest.mark.parametrize("folder", ["plugins", "roles", "playbooks", "examples"])
def test_the_pages_that_messages_and_comments_name(folder):
    files = (file for file in (ROOT / folder).rglob("*") if file.is_file() and file.suffix != ".pyc")
    named = (each for file in files for each in re.findall(r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", file.read_text()))
    assert dead((ROOT / path, anchor) for path, anchor in named) == []


def test_the_contents_list_every_page():
    listed = {file for file, _anchor in links(CONTENTS)}
    assert set(ROOT.glob("docs/**/*.md")) - listed - {CONTENTS} == set()


def test_every_how_to_opens_with_a_command_and_its_output():
    pages = sorted(ROOT.glob("docs/how-to/*.md"))
    assert [page.name for page in pages if "```console" not in page.read_text().splitlines()[:50]] == []


def test_a_dead_link_is_noticed():
    targets = [
        (ROOT / "docs/errors.md", "no_such_code"),
        (ROOT / "docs/errors.md", "invalid_option"),
        (ROOT / "no.md", ""),
    ]
    assert dead(targets) == ["docs/errors.md#no_such_code", "no.md#"]
