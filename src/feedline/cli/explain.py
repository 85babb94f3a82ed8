"""`feedline explain`"""

from feedline.cli import console
from feedline.cli.bench import loader_for
from feedline.cli.options import NamedData, reads


@reads
def explain(given: NamedData) -> None:
    """Show what is read, and each operation from there to the tensors."""
    for line in loader_for(given).explain().splitlines():
        console.say(line)
