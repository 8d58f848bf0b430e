"""From a workdir to what its report shows."""

from erc_jax.inference.predictor import load
from erc_jax.reporting.run import Run
from erc_jax.workdir import Workdir


def gather(workdir: Workdir, split: str) -> Run:
    manifest, model, conversations = workdir.manifest(), load(workdir.path), workdir.held_out(split)
    predictions = model.predict(conversations, attention=True, vectors=bool(manifest.task.labels), windows=False)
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
            [
                guess | {"label": turn.label, "targets": turn.scores, "votes": turn.votes, "clip": turn.audio}
                for turn, guess in zip(each.turns, own, strict=True)
            ]
            for each, own in zip(conversations, predictions, strict=True)
        ],
        neutral=None if manifest.neutral is None else manifest.task.labels[manifest.neutral],
        transitions=next((own["transitions"].tolist() for own in model.state.values() if "transitions" in own), None),
    )
