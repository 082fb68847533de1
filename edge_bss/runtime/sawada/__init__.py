"""The independent components of Sawada et al., over a sliding window."""
