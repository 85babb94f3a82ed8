"""Files of serialized records, and the Examples in them."""
