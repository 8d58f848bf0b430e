"""From a workdir to what its report shows."""

from collections.abc import Sequence

from erc_jax.data.conversation import Conversation
from erc_jax.reporting.run import Prediction, Run
from erc_jax.workdir import Workdir


def gather(
    workdir: Workdir, split: str, conversations: Sequence[Conversation], predictions: Sequence[Sequence[Prediction]]
) -> Run:
    manifest = workdir.manifest()
    stages = {name: workdir.stage(name).history() for name in manifest.settings.stages}
    return Run(
        name=workdir.path.resolve().name,
        settings=manifest.settings.model_dump(mode="json"),
        labels=manifest.task.labels,
        scores=manifest.task.scores,
        select=manifest.select,
        reads_later_turns=manifest.reads_later_turns,
        metrics=workdir.metrics(),
        history={name: history for name, history in stages.items() if history} | {"final": workdir.history()},
        split=split,
        conversations=[
            [guess | {"label": turn.label, "targets": turn.scores} for turn, guess in zip(each.turns, own, strict=True)]
            for each, own in zip(conversations, predictions, strict=True)
        ],
    )
