"""From a workdir to what its report shows."""

from erc_jax.data.conversation import Turn
from erc_jax.data.targets import ZERO_SHOT
from erc_jax.inference.predictor import load
from erc_jax.reporting.run import Prediction, Run
from erc_jax.workdir import Workdir


def _truth(turn: Turn) -> Prediction:
    return {"label": turn.label, "labels": turn.labels, "targets": turn.scores, "votes": turn.votes, "clip": turn.audio}


def gather(workdir: Workdir, split: str) -> Run:
    manifest, model = workdir.manifest(), load(workdir.path)

    def predicted(split: str) -> list[list[Prediction]]:
        conversations = workdir.held_out(split)
        found = model.predict(conversations, attention=True, vectors=bool(manifest.task.labels), windows=False)
        return [
            [guess | _truth(turn) for turn, guess in zip(each.turns, own, strict=True)]
            for each, own in zip(conversations, found, strict=True)
        ]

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
        conversations=predicted(split),
        zero_shot=predicted(ZERO_SHOT) if ZERO_SHOT in workdir.metrics() else [],
        anchors=dict(manifest.task.anchors),
        neutral=None if manifest.neutral is None else manifest.task.labels[manifest.neutral],
        transitions=next((own["transitions"].tolist() for own in model.state.values() if "transitions" in own), None),
    )
