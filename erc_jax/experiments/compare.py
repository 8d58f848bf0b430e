"""Whether one group of runs scores better than another."""

from typing import Any

import numpy as np

from erc_jax.errors import UserError
from erc_jax.experiments.results import predictions, runs_in
from erc_jax.metrics.bootstrap import METRICS, paired_bootstrap, scorer


def compare(folder: str, against: str, split: str = "test", metric: str = "") -> dict[str, Any]:
    """The difference of the groups' mean scores, with 95% intervals. docs/sweeps.md explains the fields."""
    groups = runs_in(folder), runs_in(against)
    leader = groups[0][0]
    manifest, reference = leader.manifest(), predictions(leader, split)
    if manifest.task.several:
        raise UserError(f"{leader} predicts several labels a turn, and only single labels and scores can be compared")
    allowed = [name for name in METRICS if (name == "mae") == bool(manifest.task.scores)]
    metric = metric or next((name for name in manifest.select.split("+") if name in allowed), allowed[0])
    if metric not in allowed:
        raise UserError(f"these runs can be compared by {', '.join(allowed)}, not by {metric!r}")

    def said(run: Any) -> Any:
        task = run.manifest().task
        return task.labels, task.scores, [[turn.text for turn in each.turns] for each in run.held_out(split)]

    scorers: list[list[Any]] = [[], []]
    turns = said(leader)
    for own, runs in zip(scorers, groups, strict=True):
        for run in runs:
            found = predictions(run, split)
            if said(run) != turns or not np.array_equal(found["truth"], reference["truth"]):
                raise UserError(f"{run} and {leader} were scored on different {split} data, so they can't be paired")
            own.append(scorer(metric, found["conversation"], found["truth"], found["guess"], manifest.unscored))

    count = int(reference["conversation"].max()) + 1
    if count < 2:
        raise UserError(f"the {split} split has one conversation, which is too few to resample")
    scores = [[float(score(np.ones((1, count)))[0]) for score in own] for own in scorers]
    fixed, drawn = paired_bootstrap(scorers[0], scorers[1], count)
    low, high = np.quantile(drawn, [0.025, 0.975]).tolist()
    return {
        "split": split,
        "metric": metric,
        "conversations": count,
        "scores": dict(zip(map(str, groups[0]), scores[0], strict=True)),
        "against": dict(zip(map(str, groups[1]), scores[1], strict=True)),
        "difference": float(np.mean(scores[0]) - np.mean(scores[1])),
        "interval": np.quantile(fixed, [0.025, 0.975]).tolist(),
        "interval_with_seeds": [low, high],
        "p_value": min(1.0, 2 * (1 + int(min((drawn <= 0).sum(), (drawn >= 0).sum()))) / (1 + len(drawn))),
        "verdict": "within noise" if low <= 0 <= high else "better" if (low > 0) != (metric == "mae") else "worse",
    }
