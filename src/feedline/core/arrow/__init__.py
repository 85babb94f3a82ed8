"""Arrow data of every type and encoding, seen in a few plain forms."""
