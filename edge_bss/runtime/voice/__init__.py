"""Tells speech from other sound."""
