"""Call a method of the lab's cluster: `simulator.py lose pve1 route`, or `simulator.py call POST /pools poolid=a`."""

import os
import sys
from pathlib import Path

from lab.control import Proxy

method, *words = sys.argv[1:]
cluster = Proxy(Path(os.environ["LAB_DIR"]) / "private" / "control", "cluster")
named = dict(word.split("=", 1) for word in words if "=" in word)
getattr(cluster, method)(*(word for word in words if "=" not in word), **named)
