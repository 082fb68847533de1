"""Who spoke when: voices and seats, and what a whole recording adds to them."""
