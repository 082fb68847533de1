"""Who spoke when in a whole recording, and each one's voice alone."""
