"""Settings that are each valid, and can't work together."""

from erc_jax.errors import UserError
from erc_jax.model import Model, demands
from erc_jax.objectives import Emd, Evidential
from erc_jax.settings import Settings, VerdictSettings


def check_combination(settings: Settings, model: Model) -> None:
    trained = [name for name, each in settings.networks.items() if not each.frozen]
    for name, each in model.objectives.items():
        if each.contrasts_turns and settings.train.accumulate > 1:
            raise UserError(
                f"config.objectives.{name} contrasts the turns of a batch, and train.accumulate would split them "
                "into smaller sets; set it to 1 and raise train.batch_size"
            )
        if each.contrasts_turns and not (trained or settings.speech_encoders) and settings.context.kind == "none":
            raise UserError(
                f"config.objectives.{name} shapes the turns' vectors, but nothing that makes them is trained"
            )
        if each.edit and "main" not in settings.text_encoders.keys() & trained:
            raise UserError(f"config.objectives.{name} edits the text, so config.encoder must read text and be trained")
        if each.pretrains and len(model.objectives) > 1:
            raise UserError(f"config.objectives.{name} pre-trains an encoder, so it must be the only objective")
    for what in ("edit", "taught_by"):
        if len({getattr(each, what) for each in model.objectives.values()} - {None, ""}) > 1:
            raise UserError(f"the objectives must share one {'edit of the text' if what == 'edit' else 'teacher'}")
    if settings.data.features and not settings.feature_encoders:
        raise UserError("no encoder reads data.features; for SKAIG, add the variant comet")
    windowed = any(each.window[0] and not each.frozen for each in settings.text_encoders.values())
    if settings.train.balance and (
        settings.train.batch_unit != "turns" or windowed or demands(settings).reach != "turn"
    ):
        raise UserError(
            "train.balance draws lone turns, so it needs train.batch_unit=turns and a model that reads no others; "
            "weigh the classes with the objective's class_weights instead"
        )
    if any(each.task.several for each in model.objectives.values()) and (
        settings.train.balance or settings.verdict != VerdictSettings()
    ):
        raise UserError("train.balance and the verdict's keys need one label a turn, but some have several or none")
    if settings.data.zero_shot and not any(isinstance(each, Emd) for each in model.objectives.values()):
        raise UserError("data.zero_shot scores valence, arousal and dominance, which need the emd objective")
    if settings.verdict.confidence == "evidence" and not any(
        isinstance(x, Evidential) for x in model.objectives.values()
    ):
        raise UserError("verdict.confidence is evidence, which needs an evidential objective")
    if settings.train.hindsight and getattr(settings.encoder, "view", "") != "spcl":
        raise UserError("train.hindsight adds prompts, so encoder.view must be spcl")
