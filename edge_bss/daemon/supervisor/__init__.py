"""The process that owns the network and the disk, and keeps an engine running."""
