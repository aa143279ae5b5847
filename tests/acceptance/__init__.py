"""`make acceptance`: tries the collection on a real cluster. See docs/how-to/acceptance.md."""
