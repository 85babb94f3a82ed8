"""Runs the command in this process."""

import contextlib
import io
import sys
import warnings
from typing import NamedTuple
from unittest import mock

from feedline.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["feedline", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        warnings.catch_warnings(),
    ):
        try:
            main()
        except SystemExit as stopped:
            return Result(stopped.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command returned without an exit status")
