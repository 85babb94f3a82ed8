import base64

import pyarrow as pa
import pytest

import feedline as fl
from tests.tensors import cases


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize("case", cases.load("tensors.jsonl"))
def test_case(case, sliced):
    batch = pa.ipc.open_stream(base64.b64decode(case["batch"])).read_next_batch()
    if sliced:
        nulls = pa.record_batch([pa.nulls(3, field.type) for field in batch.schema], batch.schema)
        batch = pa.concat_batches([batch, nulls, batch, batch]).slice(len(batch) + 3, len(batch))
    if "error" in case:
        with pytest.raises(fl.Error, match=case["error"]["feature"]):
            fl.to_tensors(batch, cases.layouts(case["spec"]))
    else:
        outputs = fl.to_tensors(batch, cases.layouts(case["spec"]))
        cases.check(outputs, case["spec"], case["expect"])
