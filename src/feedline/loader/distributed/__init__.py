"""Keeping several ranks in step."""
