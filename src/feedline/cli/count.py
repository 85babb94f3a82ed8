"""`feedline count`"""

from feedline.cli import console
from feedline.cli.options import NamedData, reads


@reads
def count(given: NamedData) -> None:
    """Count the rows."""
    with console.progress("Counting"):
        rows = given.dataset().count()
    console.say(rows)
