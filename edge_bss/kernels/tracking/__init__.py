"""Finds who talks in the last three seconds, by where each moment comes from and how it sounds."""
