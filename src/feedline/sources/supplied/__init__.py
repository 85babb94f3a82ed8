"""Rows from a `Source`: a user's own, or one around a dataset of Arrow's."""
