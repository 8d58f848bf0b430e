import jax
import numpy as np

import erc_jax
from erc_jax import trees
from erc_jax.data.tables import read_table
from erc_jax.workdir import Workdir

MODULE = """
import flax.linen as nn
from erc_jax.objectives import Objective

class Pull(Objective):
    target: float = 0.0

    def setup(self):
        self.level = self.param("level", nn.initializers.zeros, ())

    def loss(self, vectors, turns):
        return (self.level - self.target) ** 2 * turns.scored.sum(), turns.scored.sum()

    def read_out(self, vectors, turns):
        return {"level": self.level + 0 * vectors[..., 0]}
"""


def test_an_objective_from_the_users_own_file(changes, tmp_path, write, monkeypatch):
    monkeypatch.syspath_prepend(write("own/my_objectives.py", MODULE).parent)
    own = {"objectives.pull.kind": "my_objectives:Pull", "objectives.pull.target": "-5", "train.max_steps": 3}
    erc_jax.train("custom", tmp_path / "run", changes | own)
    [level] = jax.tree.leaves(trees.restore(Workdir(tmp_path / "run").best())["objectives_pull"])
    assert level < -0.01
    first = erc_jax.load(tmp_path / "run").predict(read_table(changes["data.dev"]))[0][0]
    assert np.isclose(first["level"], level)
    assert "emotion" in first
