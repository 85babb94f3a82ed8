"""Bridges to other libraries, each imported on use."""
