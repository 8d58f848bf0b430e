"""Every setting of a run, with its default and its valid range. Configs fill these in."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_type_hints

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from erc_jax.errors import UserError

Rate = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]  # Also names a folder.
Unit = Annotated[float, Field(ge=0, le=1)]


def _listed(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


class Section(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class DataSettings(Section, frozen=True):
    corpus: str = ""
    task: str = ""  # The corpus's own by default; `sentiment` where it has that.
    train: str = ""  # Users' files. Each takes the place of the corpus's split.
    dev: str = ""
    test: str = ""
    dev_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1  # Held out of `train` when there is no `dev`.
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0  # The share of training conversations to use.
    score_test: bool = True  # Turn off while tuning. Turning it on later scores the finished run.
    features: str = ""  # A file of vectors by text, for the turns of every split.
    ties: Literal["learn", "dev", "test", "class"] = "learn"  # The first use of turns whose raters tie.
    several: bool = False  # Whether a label cell of the users' files may hold several labels.
    scale: Annotated[str, Field(pattern=r"^(-?\d+(\.\d+)?,-?\d+(\.\d+)?)?$")] = (
        ""  # `low,high` of their scores, if bounded.
    )
    lexicon: str = ""  # The NRC-VAD file, for the labels' coordinates.
    coordinates: dict[str, Annotated[tuple[Unit, Unit, Unit], pydantic.BeforeValidator(_listed)]] = {}  # By label.
    zero_shot: str = ""  # A corpus with rated scores, whose test split is scored along with the run's own.
    example: str = ""  # A file to label and show when training ends.


class TextSettings(Section, frozen=True):
    """An encoder of text and the view it reads."""

    kind: Literal["transformer", "cnn", "word_mean"] = "transformer"
    name: str = "FacebookAI/roberta-base"  # A hub name or folder, or for the other kinds also a file of word vectors.
    view: Literal["one_pass", "turns", "history", "tail", "spcl", "emotion_flow"] = "one_pass"
    pooling: Literal["token", "max"] = "token"  # The state at the view's own token, or the maximum over all.
    piece_tokens: Annotated[int, Field(ge=4)] = 128  # Longer input is cut, or split by `one_pass` and `turns`.
    row_tokens: Annotated[int, Field(ge=16)] = 256
    window_turns: NonNegativeInt = 12
    window_tokens: PositiveInt = 256
    dropout: Rate = 0.1
    frozen: bool = False
    frozen_embeddings: bool = True
    pretrained: bool = True
    start_from: str = ""  # The stage, or finished workdir, whose trained encoder this one starts as.

    @property
    def window(self) -> tuple[int, int]:
        """How many earlier turns, and tokens of them, a turn sees."""
        return (self.window_turns, self.window_tokens) if self.view == "one_pass" and self.window_turns else (0, 0)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.piece_tokens > self.row_tokens:
            raise ValueError("piece_tokens can't exceed row_tokens")
        if self.window[0] and self.piece_tokens > self.window_tokens:
            raise ValueError("piece_tokens can't exceed window_tokens, or a long turn would hide all context")
        if self.kind != "transformer" and self.view != "turns":
            raise ValueError(f"a {self.kind} encoder reads turns alone, so its view must be 'turns'")
        if self.kind != "transformer" and self.pooling != "token":
            raise ValueError(f"a {self.kind} encoder has its own pooling")
        if self.frozen and not self.start_from and (self.kind == "cnn" or not self.pretrained):
            raise ValueError("an encoder with random weights can't be frozen; train it, or name one in start_from")
        return self


class FeatureSettings(Section, frozen=True):
    """Vectors that come with the data."""

    kind: Literal["features"] = "features"
    name: str = "text"  # The modality.
    time_steps: PositiveInt = 20  # Features with a time axis keep their last steps, and get zeros in front.


class SpeechSettings(Section, frozen=True):
    """A Conformer, and the mix of its layers' means that is a turn's vector."""

    kind: Literal["conformer"] = "conformer"
    name: str = "facebook/w2v-bert-2.0"  # A hub name or folder, or with random weights `usm_300m` or `small`.
    depth: NonNegativeInt = 0  # 0 is a preset's own, and at most 12 of a published model's blocks.
    heads: NonNegativeInt = 0  # These three change a preset.
    front_end: Literal["", "stacked", "convolutional"] = ""
    positions: Literal["", "relative_key", "rotary"] = ""
    window_seconds: Annotated[float, Field(ge=0.5, le=40)] = 10.0  # A longer clip is read in equal parts.
    dropout: Rate = 0.1
    frozen: bool = True
    start_from: str = ""
    standardise: bool = True  # Each layer's means, by the training clips'.
    hidden_size: NonNegativeInt = 0  # If not 0, a hidden layer follows the mix.
    mix_dropout: Rate = 0.0  # Of the mix, if a hidden layer follows.


def _encoder_kind(value: Any) -> str:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return f"<{kind}>" if kind in ("features", "conformer") else "<text>"


EncoderSettings = Annotated[
    Annotated[TextSettings, pydantic.Tag("<text>")]
    | Annotated[SpeechSettings, pydantic.Tag("<conformer>")]
    | Annotated[FeatureSettings, pydantic.Tag("<features>")],
    pydantic.Discriminator(_encoder_kind),
]


class PartSettings(pydantic.BaseModel, frozen=True, extra="allow"):
    """A context model or an objective. Its further keys are the fields of the class that `kind` names."""

    kind: str


class ObjectiveSettings(PartSettings, frozen=True):
    weight: NonNegativeFloat = 1.0


class TrainSettings(Section, frozen=True):
    epochs: NonNegativeInt = 3  # 0 is 3 epochs, or for small data up to 30, so as to take 200 steps.
    max_steps: NonNegativeInt = 0  # If not 0, the run and its schedule end here at the latest.
    batch_size: PositiveInt = 2
    batch_unit: Literal["rows", "turns", "conversations"] = "rows"
    accumulate: PositiveInt = 1  # Batches to a step.
    optimizer: Literal["adamw", "adam", "adafactor"] = "adamw"  # `adam` adds the weight decay to the gradient, as L2.
    learning_rate: PositiveFloat = 2e-5
    head_rate_factor: PositiveFloat = 10.0  # For all that is not a transformer.
    bias_learning_rate: NonNegativeFloat = 1e-2  # For the one-pass model's turn bias, and a CRF's transitions.
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["linear", "constant", "cosine_each_epoch", "noam"] = "linear"
    warmup: Rate = 0.08  # The share of the steps.
    warmup_steps: NonNegativeInt = 0  # If not 0, in place of `warmup`.
    final_rate: Rate = 0.0  # The share of the peak at which a decay ends.
    balance: Annotated[float, Field(ge=0, le=1)] = 0.0  # If not 0, a class is drawn as its size to the 1 - balance.
    evaluate_every: NonNegativeInt = 0  # Steps. 0 is after each epoch.
    select: str = ""  # The dev metric that chooses the checkpoint, if not the corpus's own.
    patience: NonNegativeInt = 0  # If not 0, the run ends after this many evaluations in a row with no gain on dev.
    hindsight: Rate = 0.0  # How often the `spcl` view gets an extra example, which asks about an earlier turn.
    clip_norm: NonNegativeFloat = 1.0  # 0 is no clipping.
    rematerialise: bool = False  # Keeps only each layer's input, and computes the rest again in the backward pass.
    checkpoint_every: PositiveInt = 500  # Steps.


class MeshSettings(Section, frozen=True):
    """Every device takes a share of the batch. Nothing here changes the result."""

    fsdp: NonNegativeInt = 1  # How many devices share each parameter and its optimiser state. 0 is a host's.


class VerdictSettings(Section, frozen=True):
    """How probabilities become an emotion and a confidence."""

    # The emotion's probability; the same after a temperature fitted on dev; that, with the probabilities scaled too;
    # or 1 - uncertainty.
    confidence: Literal["model", "calibrated", "temperature", "evidence"] = "model"
    ambiguity: bool = False  # Whether predictions flag the turns on which raters would tie.
    favour_rare: NonNegativeFloat = 0.0  # The emotion maximises its probability over its training share to this power.


class Settings(Section, frozen=True):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # Of the transformers' products.
    attention: Literal["plain", "fused"] = "plain"  # Of text. `fused` is cuDNN's kernel where it can run.
    mesh: MeshSettings = MeshSettings()
    data: DataSettings = DataSettings()
    encoder: EncoderSettings = TextSettings()
    more_encoders: dict[Name, EncoderSettings] = {}
    context: PartSettings = PartSettings(kind="none")
    objectives: Annotated[dict[Name, ObjectiveSettings], Field(min_length=1)] = {
        "emotion": ObjectiveSettings(kind="cross_entropy")
    }
    train: TrainSettings = TrainSettings()
    verdict: VerdictSettings = VerdictSettings()
    stages: dict[Name, dict[str, Any]] = {}  # Earlier stages, in order, each as its differences from this one.

    @property
    def encoders(self) -> dict[str, TextSettings | SpeechSettings | FeatureSettings]:
        """All of them by name. One of `more_encoders` whose `name` is empty takes the main encoder's."""
        named = {"main": self.encoder, **self.more_encoders}
        return {key: each.model_copy(update={"name": each.name or self.encoder.name}) for key, each in named.items()}

    @pydantic.field_validator("more_encoders")
    @classmethod
    def _check(cls, encoders: dict[str, Any]) -> dict[str, Any]:
        if "main" in encoders:
            raise ValueError("main is the name of config.encoder; choose another")
        return encoders

    @property
    def text_encoders(self) -> dict[str, TextSettings]:
        return {name: each for name, each in self.encoders.items() if isinstance(each, TextSettings)}

    @property
    def speech_encoders(self) -> dict[str, SpeechSettings]:
        return {name: each for name, each in self.encoders.items() if isinstance(each, SpeechSettings)}

    @property
    def networks(self) -> dict[str, TextSettings | SpeechSettings]:
        """The encoders that have weights."""
        return {name: each for name, each in self.encoders.items() if not isinstance(each, FeatureSettings)}

    @property
    def feature_encoders(self) -> dict[str, FeatureSettings]:
        return {name: each for name, each in self.encoders.items() if isinstance(each, FeatureSettings)}

    def stage(self, name: str) -> "Settings":
        """The settings of an earlier stage. A section given with a `kind` is replaced, and any other is updated.

        One given as None is left out.
        """
        own: dict[str, Any] = self.model_dump() | {"stages": {}, "more_encoders": {}}
        merged = _merge(own, self.stages[name])
        merged["data"] |= {"score_test": False, "example": ""}
        stage = validate(Settings, merged, f"stages.{name}")
        unread = {} if stage.feature_encoders else {"features": ""}
        return stage.model_copy(update={"data": stage.data.model_copy(update=unread)})


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key for key, value in changes.items() if isinstance(value, dict) and value and "kind" not in value}
    merged = base | changes | {key: _merge(base.get(key, {}), changes[key]) for key in nested}
    return {key: value for key, value in merged.items() if value is not None}


def validate(kind: Any, values: Any, where: str = "") -> Any:
    """Converts `values` to the type `kind`, or names the first key that does not fit."""
    try:
        return pydantic.TypeAdapter(kind).validate_python(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        parts = map(str, ("config", where, *first["loc"]))
        key = ".".join(part for part in parts if part and not part.startswith("<"))
        if first["type"] == "extra_forbidden":
            raise UserError(f"unknown key {key}") from None
        given = "" if isinstance(first["input"], dict) else f" is {first['input']!r}"
        raise UserError(f"{key}{given}: {first['msg'].removeprefix('Value error, ')}") from None


def part_fields(part: type, given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The settable fields of a context model or objective: their defaults, and over them the checked `given`."""
    hints = get_type_hints(part, include_extras=True)
    fields: dict[str, Any] = {
        field.name: (hints[field.name], field.default)
        for field in dataclasses.fields(part)
        if field.name not in ("parent", "name") and field.default is not dataclasses.MISSING
    }
    return validate(pydantic.create_model(part.__name__, __base__=Section, **fields), given, where).model_dump()
