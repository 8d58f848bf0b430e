import numpy as np
import pytest

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.settings import TrainSettings
from erc_jax.training.plan import plan_epoch
from erc_jax.views.turns import Task, TurnTable


@pytest.mark.parametrize(("balance", "share"), [(1, 1 / 2), (0.5, 1 / 4), (0, 1 / 10)])
def test_a_class_is_drawn_as_its_size_to_the_power_of_one_less_the_balance(balance, share):
    labels = ["common"] * 9000 + ["rare"] * 1000 + [None] * 100
    table = TurnTable([Conversation("", (Turn("", label=label),)) for label in labels], Task(("common", "rare")))
    settings = TrainSettings(batch_size=100, batch_unit="turns", balance=balance)
    batches = plan_epoch(table, table.has_target, None, "turn", settings, np.random.default_rng(0))
    drawn = table.label[[span.start for batch in batches for span in batch]]
    assert (len(drawn), drawn.min()) == (10000, 0)
    assert drawn.mean() == pytest.approx(share, abs=0.02)
