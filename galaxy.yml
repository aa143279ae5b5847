---
namespace: drawbridge
name: proxmox
version: 0.2.0
readme: README.md
authors:
  - The drawbridge.proxmox maintainers
description: One inventory to running, domain-joined machines on Proxmox VE, through SSH bastions
license:
  - GPL-3.0-or-later
tags:
  - cloud
  - infrastructure
  - proxmox
  - windows
dependencies:
  ansible.windows: ">=3.3.0"
  microsoft.ad: ">=1.10.0"
build_ignore:
  - ".*"
  - CONTRIBUTING.md
  - Makefile
  - changelogs/.plugin-cache.yaml
  - changelogs/config.yaml
  - changelogs/fragments
  - dist
  - pyproject.toml
  - tests
  - uv.lock
