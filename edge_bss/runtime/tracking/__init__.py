"""The tracker: who is there, where, and when they speak."""
