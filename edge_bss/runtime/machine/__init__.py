"""Loads compiled kernels and calls them."""
