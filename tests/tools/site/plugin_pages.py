"""The pages that antsibull-docs writes for the public plugins and the roles."""

import re
import subprocess
from pathlib import Path

PLUGIN_PAGES = "collection"
PLUGIN_TITLE = "The ansible-doc pages"
_EDITS = {
    # The index lists the private plugins, and would put each page's whole title into the navigation.
    r"^(\* :ansplugin:`|    )_\w+[ \n](.* -- .*\n)?": "",
    r"^    (\w+)_(module|connection|inventory|lookup|role)$": r"    \1 \2 <\1_\2>",
    r"^Drawbridge.Proxmox\n=+": f"{PLUGIN_TITLE}\n{'=' * len(PLUGIN_TITLE)}",
    # The summary goes under the title. The theme has a table of contents of its own.
    r"^(drawbridge\S+ \w+) -- (.*)\n(\++)$": r"\1\n\3\n\n\2.",
    r"^(Entry point \S+) -- (.*)\n(-+)$": r"\1\n\3\n\n\2.",
    r"^\.\. contents::\n(   .*\n)+": "",
    r"^\.\. note::\n    This module has a corresponding .*": "",
    # This note takes the collection from Galaxy, which brings none of the Python libraries. The README has the way.
    r"^\.\. note::\n    This .* is part of the .*\n(    .*\n|\n)+": "",
}


def write_plugin_pages(sources: Path) -> None:
    folder = sources / PLUGIN_PAGES
    folder.mkdir(mode=0o700)  # antsibull-docs refuses one that others may write to
    options = ["--use-current", "--squash-hierarchy", "--fail-on-error", "--dest-dir", str(folder)]
    subprocess.run(["antsibull-docs", "collection", *options, "drawbridge.proxmox"], check=True)
    for page in folder.glob("_*.rst"):
        page.unlink()
    for page in folder.glob("*.rst"):
        text = page.read_text()
        for pattern, replacement in _EDITS.items():
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        page.write_text(text)
