import pytest

from tests.tables.writers import WRITERS, MappedDeltaWriter


@pytest.fixture(params=[*WRITERS, MappedDeltaWriter])
def new_table(request, tmp_path):
    """Makes a table of some ids, in each of the formats."""
    return lambda ids, name="a table", **options: request.param(tmp_path / name, ids, **options)
