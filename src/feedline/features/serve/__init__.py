"""Requests of one user and many candidates."""
