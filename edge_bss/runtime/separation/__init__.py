"""The separator `room`."""
