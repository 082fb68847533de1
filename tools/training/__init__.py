"""Trains the networks, and measures the count: `python -m tools.training --help`."""

NETWORKS = ("voice", "tracker", "linker", "separator", "signature", "turns")  # Each reads what some before it say.
