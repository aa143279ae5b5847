"""Gathers the sources, has Sphinx build them, and follows every link of the result."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .links import broken_links
from .pages import manual_pages
from .plugin_pages import write_plugin_pages

ROOT = Path(__file__).parents[3]
SITE = ROOT / "dist/site"


def build() -> None:
    shutil.rmtree(SITE, ignore_errors=True)
    with TemporaryDirectory() as scratch:
        sources = Path(scratch, "sources")
        for name, text in manual_pages(ROOT).items():
            (sources / name).parent.mkdir(parents=True, exist_ok=True)
            (sources / name).write_text(text)
        write_plugin_pages(sources)
        options = ["--quiet", "--fail-on-warning", "--conf-dir", str(Path(__file__).parent), "--doctree-dir", scratch]
        failed = subprocess.run(["sphinx-build", *options, sources, SITE], check=False).returncode
    if (broken := broken_links(SITE)) or failed:
        sys.exit("\n".join([*broken, "The site has the mistakes above."]))
    print(f"Open {SITE.relative_to(ROOT)}/index.html")


if __name__ == "__main__":
    build()
