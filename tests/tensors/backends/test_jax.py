import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from tests.tensors.backends.common import CAPPED, DATA

jax = pytest.importorskip("jax")


@pytest.mark.parametrize("backend", ["jax", "numpy"])
def test_a_jitted_step_compiles_once_with_capacities(backend):
    traces = []

    @jax.jit
    def step(batch):
        traces.append(batch)
        rows = batch.varlen.indices[:, 0]
        return batch, jax.ops.segment_sum(batch.varlen.values, rows, batch.ids.stride)

    other = DATA.take([1, 1])
    tensors = CAPPED | {"inner": {"dense": fl.Stacked(["price"], keyed=True)}}
    for data, sums in [(DATA, [7, 0]), (other, [0, 0]), (DATA.take([1, 0]), [0, 7])]:
        batch = fl.to_tensors(data, tensors, backend=backend)
        returned, found = step(batch)
        assert found.tolist() == sums
        assert returned.dump() == batch.dump()
        assert returned.ids.length_per_key == batch.ids.length_per_key
    assert len(traces) == 1


@pytest.mark.parametrize("values", [[2**31], [-(2**31) - 1], [1e300], [[1, 2**40]]])
def test_narrowing_is_checked(values):
    data = pa.record_batch({"big": values})
    with pytest.raises(fl.DataError, match=r"'big'.*jax_enable_x64"):
        fl.to_tensors(data, backend="jax")
    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64():
        assert fl.to_tensors(data, backend="jax").dump() == fl.to_tensors(data).dump()


def test_values_that_fit_are_narrowed():
    batch = fl.to_tensors(pa.record_batch({"a": [2**31 - 1], "b": [np.inf]}), backend="jax")
    assert isinstance(batch.a, jax.Array)
    assert (batch.a.dtype, batch.a[0], batch.b[0]) == (np.int32, 2**31 - 1, np.inf)
    assert batch.to(jax.devices()[0]).a.committed


def test_batches_on_a_gpu_keep_their_rows():
    if jax.default_backend() != "gpu":  # Asking starts JAX, which collecting tests should not.
        pytest.skip("needs a GPU")
    data = fl.from_arrow({"x": np.arange(2_000_000, dtype="int32")})
    batches = [batch.x for batch in fl.Loader(data, 50_000, backend="jax", device="gpu")]
    assert {batch.device.platform for batch in batches} == {"gpu"}
    assert np.array_equal(np.concatenate(batches), np.arange(2_000_000))


def test_a_sharding_splits_rows_and_repeats_what_has_none():
    program = """
import jax, numpy as np, pytest, feedline as fl
from feedline.tensors import backends
from jax.sharding import Mesh, NamedSharding, PartitionSpec
sharding = NamedSharding(Mesh(jax.devices(), ["data"]), PartitionSpec("data", None))
backend = backends.load("jax", sharding)
ragged = fl.RaggedArray(np.arange(3), (np.array([0, 1, 1, 2, 3]),))
batch = backend.convert({"a": np.arange(4), "m": np.ones((4, 3)), "r": ragged})
assert [shard.data.tolist() for shard in batch.a.addressable_shards] == [[0, 1], [2, 3]]
assert batch.m.addressable_shards[0].data.shape == (2, 3)
assert batch.r.values.is_fully_replicated and len(batch.r.values.devices()) == 2
with pytest.raises(fl.SpecError, match="tail='pad'"):
    backend.convert({"a": np.arange(3)})
"""
    two_devices = os.environ | {
        "XLA_FLAGS": "--xla_force_host_platform_device_count=2",
        "JAX_PLATFORMS": "cpu",
    }
    subprocess.run([sys.executable, "-c", program], env=two_devices, check=True)
