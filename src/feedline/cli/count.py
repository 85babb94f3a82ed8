"""`feedline count`"""

from feedline.cli import console
from feedline.cli.options import Input, reads


@reads
def count(given: Input) -> None:
    """Count the rows."""
    with console.progress("Counting"):
        rows = given.dataset().count()
    console.say(rows)
