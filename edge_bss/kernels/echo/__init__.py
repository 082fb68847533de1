"""Finds the reference's delay, learns the echo path and cancels the echo."""
