"""release.py VERSION sets the version everywhere, and moves the fragments into the changelog."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
VERSIONED = {
    "galaxy.yml": r"(?m)(?<=^version: ).*",
    "pyproject.toml": r'(?m)(?<=^version = ")[^"]*',
    "execution-environment.yml": r"(?<=drawbridge-proxmox-).*(?=\.tar\.gz)",
}


def readable(markdown: str) -> str:
    """antsibull-changelog escapes every punctuation mark, and the file is read in terminals too."""
    pieces = re.split(r"<code>(.*?)</code>", markdown)
    pieces[::2] = (re.sub(r"""\\([.,:;/()'"=@$%+?!-])""", r"\1", text) for text in pieces[::2])
    pieces[1::2] = ("`" + re.sub(r"\\(\W|_)", r"\1", code) + "`" for code in pieces[1::2])
    return "".join(pieces)


def release(version: str) -> None:
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        sys.exit(f"{version!r} is no version. Run: make release VERSION=1.2.3")
    tool = Path(sys.executable).with_name("antsibull-changelog")
    subprocess.run([tool, "lint"], cwd=ROOT, check=True)
    for name, pattern in VERSIONED.items():
        (ROOT / name).write_text(re.sub(pattern, version, (ROOT / name).read_text()))
    subprocess.run([tool, "release", "--update-existing", "--reload-plugins"], cwd=ROOT, check=True)
    (ROOT / "CHANGELOG.md").write_text(readable((ROOT / "CHANGELOG.md").read_text()))


if __name__ == "__main__":
    release(sys.argv[1])
