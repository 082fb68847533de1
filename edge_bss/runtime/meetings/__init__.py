"""Who takes part in a meeting, and when each of them speaks."""
