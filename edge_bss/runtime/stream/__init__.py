"""The processor, the interface of its stages, and the transforms around them."""
