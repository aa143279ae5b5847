"""The benchmark: this collection and its peer in turn, on the same lab. See docs/background/performance.md."""
