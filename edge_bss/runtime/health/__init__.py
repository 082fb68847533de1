"""Which mics to trust."""
