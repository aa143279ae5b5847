"""Finds the examples in the manual, and what is wrong with them."""
