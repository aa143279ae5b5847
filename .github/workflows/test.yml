---
name: Test

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.target }}, ansible-core ${{ matrix.core }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [test, sanity]
        core: ["2.19", "2.20", "2.21", "2.22"]
        include:
          - {core: "2.19", python: "3.11"}
          - {core: "2.20", python: "3.12"}
          - {core: "2.21", python: "3.13"}
          - {core: "2.22", python: "3.13"}
          - {core: "2.19", python: "3.11", target: test-manual}
          - {core: "2.22", python: "3.13", target: site}
    env:
      CORE: ${{ matrix.core }}
      TARGET: ${{ matrix.target }}
      UV_PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v4
        with:
          # A test runs the first release.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # Every later `uv sync` keeps to the lock file.
      - name: Choose the ansible-core
        run: tests/tools/uv lock --upgrade-package "ansible-core~=$CORE.0; python_version == '$UV_PYTHON'"
      # The lab needs root for its namespaces and for Samba.
      - name: Run make
        run: sudo env "PATH=$PATH" CI=true "UV_PYTHON=$UV_PYTHON" make "$TARGET"
      - name: Check that it was that ansible-core
        if: matrix.target != 'site'
        run: .venv/bin/ansible --version | grep -F "[core $CORE."

  execution-environment:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Build the image
        run: |
          pip install ansible-core 'ansible-builder>=3.1'
          ansible-galaxy collection build --output-path dist
          ansible-builder build --container-runtime docker --context dist/context --tag drawbridge-ee --verbosity 3
      - name: Load the collection and its libraries in it
        run: |
          docker run --rm drawbridge-ee ansible-doc -t connection drawbridge.proxmox.winrm >/dev/null
          docker run --rm drawbridge-ee python3.12 -c 'import gssapi, krb5, paramiko, proxmoxer, requests_credssp, winrm'

  workflow:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Run actionlint
        run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
