"""What the daemon keeps on the card."""
