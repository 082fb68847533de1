"""The separators `a4` and `a5`."""
