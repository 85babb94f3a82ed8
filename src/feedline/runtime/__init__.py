"""Running work in parallel while keeping its order."""

from feedline.runtime.executor import Executor, Job, Stream
from feedline.runtime.ordered import Abreast, in_step, ordered_map, results_of
from feedline.runtime.pool import Pool, checkpoint

__all__ = [
    "Abreast",
    "Executor",
    "Job",
    "Pool",
    "Stream",
    "checkpoint",
    "in_step",
    "ordered_map",
    "results_of",
]
