---
title: drawbridge.proxmox
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
notesdir: fragments
keep_fragments: false
ignore_other_fragment_extensions: true
mention_ancestor: false
use_fqcn: true
output:
  - {file: CHANGELOG.md, format: md}
sections:
  - [breaking_changes, Upgrade steps]
  - [security_fixes, Security fixes]
  - [major_changes, Major changes]
  - [minor_changes, Minor changes]
  - [deprecated_features, Deprecated features]
  - [removed_features, Removed features]
  - [bugfixes, Bug fixes]
  - [known_issues, Known issues]
