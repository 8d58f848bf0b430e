"""What a workdir says of itself, and how a rerun is compared with it."""

import importlib.metadata
from typing import Any

import pydantic
from flax.traverse_util import flatten_dict

from erc_jax.settings import Settings
from erc_jax.views.turns import Task

FORMAT = 2  # Format 1 only lacks keys, and their defaults give its behaviour.
_LIBRARIES = {"erc-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "transformers", "tokenizers", "numpy"}
# These leave the trained model as it is. Files are compared by their checksums, so they may move.
_FREE = {"train.checkpoint_every", "train.rematerialise", "mesh.fsdp", "attention"} | {
    f"data.{key}" for key in ("score_test", "example", "train", "dev", "test", "features", "lexicon")
}


def _versions() -> dict[str, str]:
    installed = (each for name in sorted(_LIBRARIES) for each in importlib.metadata.distributions(name=name))
    return {each.name: each.version for each in installed}


class Manifest(pydantic.BaseModel, frozen=True):
    format: int = FORMAT
    versions: dict[str, str] = pydantic.Field(default_factory=_versions)
    settings: Settings
    task: Task
    select: str
    unscored_label: str | None
    reads_later_turns: bool
    feature_shapes: dict[str, tuple[int, ...]]
    checksums: dict[str, str]

    @property
    def unscored(self) -> int | None:
        """The number of the class that micro F1 leaves out."""
        return self.task.find(self.unscored_label) if self.unscored_label else None

    @property
    def neutral(self) -> int | None:
        """The number of the neutral class: the one that an objective names, or else the one called so."""
        named = ((each.model_extra or {}).get("neutral") for each in self.settings.objectives.values())
        return self.task.find(next((name for name in named if isinstance(name, str)), "neutral"))

    def differences(self, asked: "Manifest") -> list[str]:
        """What would make `asked` another run than this one."""
        was, now = (_flat(each.settings) for each in (self, asked))
        found = [
            f"{key} was {was.get(key)!r} and is now {now.get(key)!r}"
            for key in sorted((was.keys() | now.keys()) - _FREE)
            if was.get(key) != now.get(key)
        ]
        names = sorted(self.checksums.keys() | asked.checksums.keys())
        return found + [
            f"{name} has changed" for name in names if self.checksums.get(name) != asked.checksums.get(name)
        ]


def _flat(settings: Settings) -> dict[str, Any]:
    return flatten_dict(settings.model_dump(mode="json"), sep=".")
