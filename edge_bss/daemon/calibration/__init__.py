"""Fits thresholds to labelled spans of stored evidence."""
