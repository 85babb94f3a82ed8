"""Reads the reference cases and compares outputs with them."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest


def load(file):
    lines = (Path(__file__).parents[1] / "cases" / file).read_text().splitlines()
    return [pytest.param(case, id=case["name"]) for case in map(json.loads, lines)]


def decoded(value, dtype):
    if isinstance(value, list):
        return [decoded(item, dtype) for item in value]
    if value is None or dtype == "int64":
        return value
    return base64.b64decode(value) if dtype == "bytes" else float(value)


def layouts(spec):
    return {
        name: rep | {key: decoded(rep[key], rep["dtype"]) for key in {"default", "pad"} & set(rep)}
        for name, rep in spec.items()
    }


def check(batch, spec, expect):
    assert list(batch) == list(spec)
    for name, rep in spec.items():
        output, dtype = batch[name], rep["dtype"]
        [(form, expected)] = expect[name].items()
        values = output if form == "dense" else output.values
        assert values.dtype == (object if dtype == "bytes" else dtype)
        if form == "ragged":
            assert all(splits.dtype == rep["splits_dtype"] for splits in output.row_splits)
            # By repr, NaN equals NaN and -0.0 differs from 0.0.
            assert repr(output.to_list()) == repr(decoded(expected, dtype))
            continue
        assert repr(values.ravel().tolist()) == repr(decoded(expected["values"], dtype))
        if form == "dense":
            assert list(output.shape) == expected["shape"]
        else:
            assert output.indices.dtype == np.int64
            assert output.indices.shape == (len(values), len(expected["dense_shape"]))
            assert output.indices.tolist() == expected["indices"]
            assert output.dense_shape.tolist() == expected["dense_shape"]
