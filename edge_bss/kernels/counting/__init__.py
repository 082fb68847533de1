"""Holds the evidence against the thresholds."""
