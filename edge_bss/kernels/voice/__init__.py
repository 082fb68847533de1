"""Tells speech from everything else by its sound, band by band."""
