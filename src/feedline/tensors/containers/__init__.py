"""A batch, and the outputs in it that are made of several arrays."""
