"""The two papers' Python interface and figures."""
