"""Saving where a Loader stands, and going on from there."""
