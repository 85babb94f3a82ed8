"""Optional dependencies, imported on use."""

import importlib
import sys
from typing import Any

from feedline.core.errors import MissingExtraError


def is_instance(given: object, module: str, name: str) -> bool:
    """Imports nothing: if the module has not been imported, `given` can't be of its class."""
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def require(module: str, extra: str) -> Any:
    """Imports `module`, or says which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs the module {error.name}, which is not installed. "
            f"Install it with: pip install 'feedline[{extra}]'"
        ) from error
