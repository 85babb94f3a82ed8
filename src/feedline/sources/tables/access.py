"""The settings of a storage, between Arrow's file systems and those of Delta and Lance."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from pyarrow import fs

from feedline.core.errors import SpecError
from feedline.storage.listing import locate, many_connections
from feedline.storage.stores import Store

# Arrow's name for each, and the libraries' names without their "aws_".
_S3_SETTINGS = {
    "access_key": ("access_key_id",),
    "secret_key": ("secret_access_key",),
    "session_token": ("session_token", "token"),
    "region": ("region", "default_region"),
    "endpoint_override": ("endpoint_url", "endpoint"),
}
_SCHEMES = {"s3": "s3://", "gcs": "gs://", "hdfs": "hdfs://"}


class OnlyFiles(SpecError):
    """A table's log can't be used, though its files can be read."""


def uri_and_options(store: Store, path: str) -> tuple[str, dict[str, str]]:
    """Arrow's settings in a library's terms. Other than on S3, it finds credentials by itself."""
    kind = store.filesystem.type_name
    if store.is_local or "file" in getattr(store.fsspec, "protocol", ()):
        return path, {}
    if not (scheme := _SCHEMES.get(kind, store.scheme)) or scheme == "memory://":
        raise OnlyFiles(
            f"{path} is a table, whose library can't use the file system {kind!r}. Open it with "
            "that library, and give read() the table in place of its path"
        )
    if kind != "s3":
        return scheme + path, {}
    settings: dict[str, Any] = store.filesystem.__reduce__()[1][0]
    options = {f"aws_{to[0]}": settings[own] for own, to in _S3_SETTINGS.items() if settings[own]}
    if (endpoint := settings["endpoint_override"]) and "://" not in endpoint:
        options["aws_endpoint_url"] = f"{settings['scheme']}://{endpoint}"
    if options.get("aws_endpoint_url", "").startswith("http://"):
        options["aws_allow_http"] = "true"
    if settings["anonymous"]:
        options["aws_skip_signature"] = "true"
    return scheme + path, options


def store_for(uri: str, options: Mapping[str, str], filesystem: Any) -> tuple[Store, str]:
    """The reverse: a store for the place that a library's URI and options name, and its path."""
    scheme, _, path = uri.rpartition("://")
    if filesystem is None and scheme in ("s3", "s3a"):
        given = {name.lower().removeprefix("aws_"): value for name, value in options.items()}
        settings: dict[str, Any] = {
            own: next((given[name] for name in names if name in given), None)
            for own, names in _S3_SETTINGS.items()
        }
        settings["endpoint_override"] = settings["endpoint_override"] or next(
            filter(None, map(os.environ.get, ("AWS_ENDPOINT_URL", "AWS_ENDPOINT"))), None
        )
        with many_connections():
            is_public = given.get("skip_signature", "").lower() == "true"
            filesystem = fs.S3FileSystem(**settings, anonymous=is_public)
    elif filesystem is None and options and scheme not in ("", "file"):
        raise SpecError(
            f"the storage options of a table at {scheme}:// can't be passed on. Give read() a "
            "filesystem= that reaches its files"
        )
    store, [root] = locate([f"{scheme}://{unquote(path)}" if scheme else path], filesystem)
    return store, root
