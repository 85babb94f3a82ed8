"""Sampled items, appended to each batch."""
