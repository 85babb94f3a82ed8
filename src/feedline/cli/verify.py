"""`feedline verify`"""

import dataclasses
import operator

import typer

from feedline.cli import console
from feedline.cli.options import NamedData, Ray, Threads, executor_for, reads
from feedline.core.needs import Wanted
from feedline.dataset.running import scanning
from feedline.dataset.running.chain import Branch
from feedline.dataset.tolerance import Tolerance


@reads
def verify(given: NamedData, threads: Threads = None, ray: Ray = None) -> None:
    """Decode every record, and list each damaged place. Exits with 1 if there is any."""
    rows = files = faults = 0
    scan = scanning.Scan(len, operator.add, threads, executor_for(ray))
    with console.progress("Verifying"):
        for branch in given.dataset()._branches:
            source = dataclasses.replace(branch.source, tolerance=Tolerance("skip_record", None))
            whole = Branch(source)
            for piece in scan.pieces(whole, whole.compile(Wanted.only(None))):
                rows, faults = rows + piece.count, faults + len(piece.faults)
                for fault in piece.faults:
                    console.say(fault)
            files += len(source.files)
    console.say(f"{rows:,} sound rows in {files:,} file(s); {faults or 'no'} damaged place(s)")
    if faults:
        raise typer.Exit(1)
