"""The source count of Sawada, Mukai, Araki and Makino (2005)."""
