"""The combined blind and non-blind separation of Joho and Mathis."""
