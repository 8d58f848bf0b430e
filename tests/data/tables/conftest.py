import pytest

from erc_jax.data.tables import read_table


@pytest.fixture
def rows_in(write):
    """Reads a table from its content, and returns (conversation, speaker, text, label) for each turn."""

    def read(content, name="a.csv", **options):
        conversations = read_table(write(name, content), **options)
        return [(each.id, turn.speaker, turn.text, turn.label) for each in conversations for turn in each.turns]

    return read
