"""Reaching a running cluster, or saying soon that it can't be reached."""

import logging
import socket
from urllib.parse import urlsplit

from feedline.core.errors import Error
from feedline.core.extras import require

ray = require("ray", "ray")

_CONNECT_SECONDS = 10


def connect(address: str | None) -> None:
    """Uses the program's connection if it has one. It never starts a cluster."""
    if ray.is_initialized():
        return
    address = address or "auto"
    try:
        # Ray itself would try a closed port for minutes.
        if (parts := urlsplit(address if "://" in address else f"//{address}")).port:
            socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
        elif address == "local":
            raise ValueError("it is no address")
        ray.init(address, logging_level=logging.WARNING)
    except (OSError, ValueError) as error:
        raise Error(
            f"no Ray cluster can be reached at {address!r} ({error}). Give the head's host:port, "
            "start a cluster with 'ray start --head', or call ray.init() first"
        ) from None
