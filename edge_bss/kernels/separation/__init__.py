"""Learns how each talker sounds across the mics, and filters them apart."""
