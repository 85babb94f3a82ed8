"""Which rows a rank gets, in which order and batches."""
