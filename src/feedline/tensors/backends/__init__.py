"""NumPy outputs as a framework's tensors. Each framework is imported on use."""

import importlib
from typing import Any, get_args

from feedline.core.choices import BackendName
from feedline.core.descriptions import one_of
from feedline.tensors.backends.base import Backend

NAMES = get_args(BackendName)


def load(name: str, device: Any = None) -> Backend:
    """The backend of that name, making tensors on `device`."""
    module = importlib.import_module(f"{__name__}.{one_of('backend', name, NAMES)}")
    backend: Backend = module.make(device)
    return backend


__all__ = ["NAMES", "Backend", "load"]
