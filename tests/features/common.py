import pyarrow as pa

import feedline as fl

SEP = "\x1d"


def computed(feature, **columns):
    """One feature's column as Python's values."""
    return fl.Features({"out": feature})(pa.record_batch(columns))["out"].to_pylist()


def maps(rows, values=None):
    return pa.array(rows, pa.map_(pa.string(), values or pa.float64()))
