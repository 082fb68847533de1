"""Trains the networks, and measures the count: `python -m tools.training --help`."""

NETWORKS = ("voice", "tracker", "linker", "separator")  # Each reads what those before it say.
