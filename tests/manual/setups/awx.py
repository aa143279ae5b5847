"""Serve the tests' stand-in for AWX until the input ends. The first line of output is its URL."""

import sys

from support.awx_api import awx_api
from support.awx_job import ROOT

with awx_api() as awx:
    awx.playbooks = {file.name for file in (ROOT / "examples/awx").iterdir()}
    awx.add("organizations", name="Default")
    print(awx.env["CONTROLLER_HOST"], flush=True)
    sys.stdin.read()
