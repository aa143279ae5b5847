"""These tests take a lab for each page, so only `make test-manual` collects them."""

import os

collect_ignore_glob = [] if "MANUAL" in os.environ else ["test_*.py"]
