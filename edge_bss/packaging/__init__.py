"""Builds the board's Debian package."""
