"""Take something away from a node, as `lab.cluster.lose` does: lose.py pve1 route."""

import os
import sys
from pathlib import Path

from lab.control import Proxy

Proxy(Path(os.environ["LAB_DIR"]) / "private" / "control", "cluster").lose(*sys.argv[1:])
