import re
import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "library"),
    [("torchrec_dlrm", "torchrec"), ("jax_next_item", "jax"), ("keras_ranker", "tensorflow")],
)
def test_every_epoch_is_whole_and_the_loss_falls(name, library, capsys):
    pytest.importorskip(library)
    runpy.run_path(f"{Path(__file__).parents[1]}/examples/{name}.py", run_name="__main__")
    printed = capsys.readouterr().out
    steps, losses = zip(*re.findall(r"steps (\d+) loss (\S+)", printed), strict=True)
    assert steps == ("32",) * 3
    assert float(losses[-1]) < float(losses[0]) * 0.8
    assert printed.count("compiling") == (library == "jax")
