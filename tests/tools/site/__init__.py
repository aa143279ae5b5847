"""`make site`: the manual as a web site. See docs/contribute/manual.md."""
