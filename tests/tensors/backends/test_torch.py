import io
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.tensors import backends
from tests.tensors.backends.common import DATA, TENSORS

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["torch", "torchrec"])
def backend(request):
    pytest.importorskip(request.param)
    return request.param


def outputs():
    batch = fl.to_tensors(DATA, TENSORS)
    return dict(batch, nested=dict(batch.nested))


def saved_and_loaded(batch, weights_only=False):
    torch.save(batch, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=weights_only)


def test_outputs_are_torch_s_own_types():
    batch = fl.to_tensors(DATA, TENSORS, backend="torch")
    assert batch.item.dtype == torch.int64
    assert batch.name.dtype == object
    assert batch.tags.layout == torch.jagged
    assert batch.tags.to_padded_tensor(0).tolist() == [[4, 3], [0, 0]]
    assert batch.varlen.indices().tolist() == [[0, 0], [0, 1]]
    assert batch.sparse.to_dense().tolist() == [[0, 0, 0, 0.5, 2], [0] * 5]
    assert torch.is_tensor(batch.hist.values)
    assert torch.is_tensor(batch.nested.ids.lengths)


@pytest.mark.parametrize(("index", "coalesced"), [([1, 2], True), ([1, 1], False), ([2, 1], False)])
def test_only_rising_indices_are_marked_coalesced(index, coalesced):
    data = pa.record_batch({"v": [[1.0, 2.0], [3.0]], "i": [index, [0]]})
    layout = fl.Sparse(index_columns=["i"], shape=[3], already_sorted=True)
    assert fl.to_tensors(data, {"v": layout}, backend="torch").v.is_coalesced() == coalesced


def test_to_reaches_every_tensor(backend):
    tensors = {name: TENSORS[name] for name in ("item", "name", "hist", "nested")}
    moved = fl.to_tensors(DATA, tensors, backend=backend).to(device="meta", non_blocking=True)
    values = moved.nested.ids.values
    assert (values() if callable(values) else values).is_meta
    assert moved.item.is_meta and moved.hist.row_splits[1].is_meta
    assert moved.name.tolist() == [b"tea", b"jam"]


def test_pin_memory_reaches_every_tensor(backend, monkeypatch):
    # Real pinning needs a GPU, so the tensors are marked by doubling instead.
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor * 2)
    tensors = {"item": fl.Dense(), "inner": {"m": fl.Stacked(["price"], keyed=True)}}
    batch = fl.to_tensors(DATA, tensors, backend=backend)
    assert batch.pin_memory().dump()[0] == "item:22 | inner.price:3.0"
    assert batch.dump()[0] == "item:11 | inner.price:1.5"


def test_record_stream_reaches_every_tensor_on_a_device(backend, monkeypatch):
    recorded = []
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda *call: recorded.append(call[1]))
    batch = fl.to_tensors(
        DATA, {n: TENSORS[n] for n in ("item", "hist", "nested")}, backend=backend
    )
    batch.to("meta").record_stream("stream")
    assert recorded == ["stream"] * (1 + 3 + 1 + 3)


def test_a_moved_batch_is_the_same_and_each_tensor_has_its_own_memory(backend):
    from feedline.tensors.backends.packing import Packer

    packed = backends.load(backend)
    packed._packer = Packer(torch.device("cpu"))
    batch = packed.hand_over(packed.convert(outputs()))
    assert batch.dump() == fl.to_tensors(DATA, TENSORS).dump()
    tensors = [
        batch.item,
        batch.mask,
        batch.tags.values(),
        batch.hist.values,
        batch.sparse._values(),
    ]
    assert all(tensor.untyped_storage().nbytes() == tensor.nbytes for tensor in tensors)
    assert saved_and_loaded(batch).dump() == batch.dump()


def test_packed_tensors_keep_their_types_and_change_independently():
    from feedline.tensors.backends.packing import Packer

    kinds = ["bool", "uint8", "int16", "float16", "uint32", "float64"]
    arrays = [np.ones((3, 2), kind).T for kind in kinds] + [np.ones((0, 4), "int64")]
    tensors = Packer(torch.device("cpu")).move(arrays)
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
    weight = torch.ones((), dtype=torch.float64, requires_grad=True)
    loss = (tensors[5] * weight).sum()
    tensors[1].zero_()
    loss.backward()
    assert weight.grad == 6
    assert Packer(torch.device("cpu")).move(arrays[-1:])[0].shape == (0, 4)


def test_a_batch_of_tensors_loads_without_running_code():
    tensors = {name: TENSORS[name] for name in ("item", "hist", "nested")}
    batch = fl.to_tensors(DATA, tensors, backend="torch")
    assert saved_and_loaded(batch, weights_only=True).dump() == batch.dump()


class Scores(torch.nn.Module):
    def forward(self, batch):
        ids = batch.nested.ids
        return batch.nested.dense["price"][:, 0] * batch.item + ids.weights.sum() + ids.stride


@pytest.mark.skipif(torch.__version__ < "2.7", reason="exports only its own containers")
def test_a_model_that_takes_a_batch_is_exported_and_compiled():
    tensors = {name: TENSORS[name] for name in ("item", "hist", "nested")}
    first, second = (
        fl.to_tensors(rows, tensors, backend="torch") for rows in (DATA, DATA.take([1, 0]))
    )
    torch.export.save(torch.export.export(Scores(), (first,)), file := io.BytesIO())
    exported = torch.export.load(io.BytesIO(file.getvalue())).module()
    compiled = torch.compile(Scores(), backend="eager", fullgraph=True)
    assert exported(second).tolist() == compiled(second).tolist() == [40.5, 27]


def test_a_stream_of_the_callers_does_the_copying(backend, monkeypatch):
    # The meta device has no streams, so it borrows the processor's.
    monkeypatch.setattr(torch, "get_device_module", lambda _: torch.cpu)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda *_: None)
    stream, copied_by, copy = torch.cpu.Stream(), [], torch.Tensor.copy_

    def noted(*tensors, **options):
        copied_by.append(torch.cpu.current_stream())
        return copy(*tensors, **options)

    monkeypatch.setattr(torch.Tensor, "copy_", noted)
    tensors = {"item": fl.Dense(), "name": fl.Dense(), "ids": TENSORS["nested"]["ids"]}
    batch = fl.to_tensors(DATA, tensors, backend=backend)
    moved = batch.to(device=torch.device("meta"), non_blocking=True, data_copy_stream=stream)
    assert moved.item.is_meta and moved.name.tolist() == [b"tea", b"jam"]
    is_in_place = backend == "torch" or hasattr(batch.ids, "copy_")
    assert copied_by == [stream] * (4 if is_in_place else 1)


@needs_gpu
def test_cuda(backend):
    on_gpu = backends.load(backend, "cuda")
    batch = on_gpu.hand_over(on_gpu.convert(outputs()))
    assert batch.item.is_cuda
    for made in (batch, saved_and_loaded(batch), pickle.loads(pickle.dumps(batch))):
        assert made.dump() == fl.to_tensors(DATA, TENSORS).dump()


@needs_gpu
def test_a_stream_that_lags_behind_the_loader_still_reads_its_own_batches(backend):
    data = fl.from_arrow({"x": np.arange(200_000)})
    loader = fl.Loader(data, 1000, backend=backend, device="cuda", prefetch=2)
    with torch.cuda.stream(torch.cuda.Stream()):
        copies = []
        for batch in loader:
            torch.cuda._sleep(5_000_000)  # Cycles, during which later batches look for memory.
            copies.append(batch.x.clone())
        assert torch.cat(copies).tolist() == list(range(200_000))


@needs_gpu
def test_keeping_the_labels_frees_the_rest_of_a_batch():
    before = torch.cuda.memory_allocated()
    arrays = {"wide": np.zeros((4096, 256), "float32"), "labels": np.ones(4096, "float32")}
    labels = backends.load("torch", "cuda").convert(arrays).labels
    assert torch.cuda.memory_allocated() - before == labels.nbytes


@needs_gpu
def test_a_stream_copies_to_cuda(backend):
    batch, stream = fl.to_tensors(DATA, TENSORS, backend=backend), torch.cuda.Stream()
    moved = batch.to(torch.device("cuda"), non_blocking=True, data_copy_stream=stream)
    torch.cuda.current_stream().wait_stream(stream)
    assert moved.item.is_cuda and moved.dump() == batch.dump()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_rank_leaves_the_first_gpu_alone():
    program = """
import torch, feedline as fl
loader = fl.Loader(fl.from_arrow({"x": range(99)}), 4, backend="torch", device="cuda")
torch.cuda.set_device(1)
assert {batch.x.device.index for batch in loader} == {1}
assert not torch._C._cuda_hasPrimaryContext(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@needs_gpu
def test_pinned_batches_move_to_cuda(backend):
    batch = fl.to_tensors(DATA, TENSORS, backend=backend).pin_memory()
    assert batch.item.is_pinned()
    moved = batch.to("cuda", non_blocking=True)
    moved.record_stream(torch.cuda.current_stream())
    assert moved.dump() == batch.dump()


@pytest.mark.parametrize("weighted", [False, True])
def test_bags_go_into_embedding_bags(weighted):
    table = pa.table({"a": [[1, 2], [], [3]], "b": [[], [4], None], "w": [[2.0, 1.0], [], [3.0]]})
    layout = fl.Keyed(["a", "b"], weights={"a": "w"} if weighted else None)
    bags = fl.to_tensors(table, {"ids": layout}, backend="torch").ids.bags()
    summing = torch.nn.EmbeddingBag.from_pretrained(torch.arange(5.0)[:, None], mode="sum")
    assert {key: summing(*bag).flatten().tolist() for key, bag in bags.items()} == {
        "a": [4, 0, 9] if weighted else [3, 0, 3],
        "b": [0, 4, 0],
    }
