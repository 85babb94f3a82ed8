"""One rank of a training job that logs its rows, saves its state, and may be killed."""

import json
import os
import signal
import sys
from pathlib import Path

import feedline as fl

framework, folder, port, rank, world, killed_at = sys.argv[1:3] + list(map(int, sys.argv[3:]))
folder = Path(folder)
if framework == "torch":
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=world)

    def train():
        dist.all_reduce(torch.ones(1))  # This would hang on unequal steps.
else:
    import jax
    from jax.experimental.multihost_utils import sync_global_devices

    jax.config.update("jax_cpu_collectives_implementation", "gloo")
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        world,
        rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )

    def train():
        sync_global_devices("step")


data = fl.read(folder / "data").filter("id % 5 > 0 and (id < 300 or id % 2 == 0)")
loader = fl.Loader(
    data, 8, shuffle=True, tail="keep", window=4000, open_blocks=2, backend=framework
)
if checkpoints := list(folder.glob("checkpoint-*")):
    loader.load_state_dict([json.loads(path.read_text())["state"] for path in checkpoints])

seen = []
for step, batch in enumerate(loader):
    train()
    seen += batch.id.tolist()
    if step == killed_at - 3:
        saved = {"state": loader.state_dict(), "seen": seen}
        (folder / f"checkpoint-{rank}").write_text(json.dumps(saved))
    if step == killed_at and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
print(json.dumps({"steps": step + 1, "seen": seen}))
