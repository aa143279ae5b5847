"""Every example in the manual, in the plugins' and roles' documentation and in examples/ is valid."""

import re

import pytest

from support.ansible import COLLECTION
from support.docs.blocks import FILES, PAGES, blocks_of, documents
from support.docs.mistakes import mistakes_in, mistakes_in_block
from support.docs.options import FOLDERS, documented
from support.manual import ROOT

THINGS = {path.stem for pattern in ("plugins/*/*", "playbooks/*", "roles/*") for path in ROOT.glob(pattern)}


def named(path):
    return str(path.relative_to(ROOT))


def unknown_names(text):
    return set(re.findall(rf"(?<!group/){COLLECTION}\.(\w+)", text)) - THINGS


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_the_examples_of_a_page(page):
    text = page.read_text()
    for block in blocks_of(text):
        found = mistakes_in_block(block, text)
        assert bool(found) == block.is_wrong_on_purpose, f"{found} in:\n{block.text}"
    assert unknown_names(text) == set()


@pytest.mark.parametrize("file", FILES, ids=named)
def test_a_shipped_example(file):
    repository = ROOT.joinpath(*file.relative_to(ROOT).parts[:2])
    context = "".join(each.read_text() for each in repository.rglob("*.yml"))
    assert (mistakes_in(file.read_text(), context), unknown_names(file.read_text())) == ([], set())
    assert len(file.read_text().splitlines()) <= 60


@pytest.mark.parametrize("kind", [*FOLDERS, "role"])
def test_the_examples_that_ansible_doc_shows(kind):
    for name, page in documented(kind).items():
        examples = (page["entry_points"]["main"] if kind == "role" else page).get("examples", "")
        assert documents(examples), name
        assert mistakes_in(examples) == [], name
