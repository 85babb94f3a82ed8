"""One rank of a job on growing data. It saves the rows that it has seen along with its state."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import feedline as fl

place, folder, port, rank, world, killed_at = sys.argv[1:3] + list(map(int, sys.argv[3:]))
dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=world)
data = fl.read(place, growing=True)
epochs = None if killed_at >= 0 else 99
loader = fl.Loader(data, 4, tensors=["id"], shuffle=True, epochs=epochs, backend="torch")
if checkpoints := list(Path(folder).glob("checkpoint-*")):
    loader.load_state_dict([json.loads(path.read_text())["state"] for path in checkpoints])

seen = []
for step, batch in enumerate(loader):
    seen += batch.id.tolist()
    if step == 0:
        Path(folder, "started").touch()
    if step == killed_at - 2:
        saved = {"state": loader.state_dict(), "seen": seen}
        Path(folder, f"checkpoint-{rank}").write_text(json.dumps(saved))
    dist.all_reduce(torch.ones(1))  # This would hang on unequal steps.
    if step == killed_at and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
dist.destroy_process_group()
print(json.dumps({"steps": step + 1, "seen": seen}))
