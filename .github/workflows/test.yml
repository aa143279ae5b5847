---
name: Test

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # Each Python gets the newest ansible-core that supports it.
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          # A test runs the first release.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # The lab needs root for its namespaces and for Samba.
      - name: Run make test
        run: sudo env "PATH=$PATH" CI=true UV_PYTHON=${{ matrix.python }} make test
