"""How a page is read as files and commands, and how its output is compared."""

import pytest

from support.manual import Command, File, first_line_missing, transcript

RUN = "```console\n$ ls\n```\n"


@pytest.mark.parametrize(
    ("page", "parts"),
    [
        ("```console\n$ a\none\n\ntwo\n$ b\n```\n", [Command("a", "one\n\ntwo\n"), Command("b")]),
        ("```console\n$ a \\\n  b\nout\n```\n", [Command("a \\\n  b", "out\n")]),
        ("```console\n$ a\ncosts $ 5\n```\n", [Command("a", "costs $ 5\n")]),
        (f"<!-- lab: up --limit web -->\n{RUN}", [Command("up --limit web"), Command("ls")]),
        (f"<!-- lab with windows -->\n```sh\nrm a\n```\n{RUN}", [Command("ls")]),
        (f"```yaml\n# a/b.yml\nx: 1\n```\n{RUN}", [File("a/b.yml", "# a/b.yml\nx: 1\n"), Command("ls")]),
        (f"```yaml\n# ~/b.yml, edited\n```\n{RUN}", [File("~/b.yml", "# ~/b.yml, edited\n"), Command("ls")]),
        (f"```yaml\n# Only a remark.\nx: 1\n```\n{RUN}", [Command("ls")]),
        (f"{RUN}```yaml\n# late.yml\n```\n", [Command("ls")]),
    ],
)
def test_the_parts_of_a_page(page, parts):
    assert transcript(page) == parts


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("a\n...\n\nd", "a\nb\nc\nd"),
        ("web01 ... created", "web01 will be created"),
        ("web01  running", "  web01    running  "),
        ("TASK [Plan] ***", "TASK [Plan] **********"),
        ("VM 100 on pve1 at 10.20.30.1", "VM 104 on pve3 at 10.20.30.17"),
        ("sha256:b5ee49fe BC:24:11:00:00:01", "sha256:0123456789abcdef BC:24:11:8B:E1:05"),
        ("2026-01-02 after 5 s", "2027-11-12 after 31 s"),
    ],
)
def test_what_may_differ(shown, printed):
    assert first_line_missing(shown, printed) is None


@pytest.mark.parametrize(
    ("shown", "printed", "missing"),
    [
        ("a\nb", "b\na", "b"),
        ("a\na", "a", "a"),
        ("created", "will be created", "created"),
        ("web01 ... created", "web01\ncreated", "web01 ... created"),
        ("a.c", "abc", "a.c"),
        ("Plan: 2 to create.", "Plan: 3 to create.", "Plan: 2 to create."),
        ("memory: 2048", "memory: 4096", "memory: 2048"),
        ("size 100G", "size 120G", "size 100G"),
        ("192.0.2.21", "192.0.2.22", "192.0.2.21"),
    ],
)
def test_what_may_not(shown, printed, missing):
    assert first_line_missing(shown, printed) == missing
