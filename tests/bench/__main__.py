"""python -m bench [--rounds N] [--peer-rounds N] [CASE...]"""

import argparse
import json
import platform
import tempfile
from importlib.metadata import distribution, version
from pathlib import Path

from . import files, fleet, reach, scale
from .rig import FORKS, RTT, Rig

CASES = {
    "up": fleet.up,
    "growth": scale.growth,
    "down": scale.down,
    "inventory": scale.inventory,
    "task": fleet.one_task,
    "ping": reach.ping,
    "snippets": files.snippets,
    "upload": files.upload,
    "broker": scale.broker,
}


def peer_version():
    manifest = distribution("ansible").locate_file("ansible_collections/community/proxmox/MANIFEST.json")
    return json.loads(manifest.read_text())["collection_info"]["version"]


def main():
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer-rounds", type=int, default=1, help="of community.proxmox, which is slow; 0 skips it")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; all by default")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print(
        f"Python {platform.python_version()}, ansible-core {version('ansible-core')}, "
        f"community.proxmox {peer_version()}; {FORKS} forks, {RTT} ms round trip, medians of {args.rounds}, "
        f"and of {args.peer_rounds} for the peer\n"
    )
    print("| Work | Ours | Against | Result | Target | Met |\n|---|---|---|---|---|---|", flush=True)
    for name in args.cases or CASES:
        with (
            tempfile.TemporaryDirectory(prefix="bench-") as scratch,
            Rig(Path(scratch), args.rounds, args.peer_rounds) as rig,
        ):
            for row in CASES[name](rig):
                print(row, flush=True)


main()
