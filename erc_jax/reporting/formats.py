"""How numbers and users' strings are written on the page."""

import math
import numbers
import re
from typing import TypeGuard

MISSING = "–"
TEXT_CHARACTERS = 300
NAME_CHARACTERS = 40

_PERCENTAGES = {
    "weighted_f1": "Weighted F1",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
    "uar": "UAR",
    "jaccard": "Jaccard",
}
_TITLES = _PERCENTAGES | {
    "ece": "ECE",
    "ece_max_p": "ECE of max p",
    "mce": "MCE",
    "auroc": "Tie AUROC",
    "auprc": "Tie AUPRC",
    "nll_ma": "NLL, one winner",
    "nll_nma": "NLL, tied",
    "cross_entropy_ma": "Cross-entropy, one winner",
    "cross_entropy_nma": "Cross-entropy, tied",
    "mae": "MAE",
    "pearson_r": "Pearson r",
    "pearson_v": "Valence r",
    "pearson_a": "Arousal r",
    "pearson_d": "Dominance r",
    "neutral_silhouette": "Neutral silhouette",
}
# HTML forbids these control characters, and UTF-8 can't encode a lone surrogate.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def finite(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def percent(fraction: float | None) -> str:
    return f"{100 * fraction:.1f}" if finite(fraction) else MISSING


def decimal(value: float | None) -> str:
    if not finite(value):
        return MISSING
    return f"{value:.3f}" if abs(value) < 1e6 else f"{value:.3g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def is_percentage(metric: str) -> bool:
    return metric in _PERCENTAGES


def metric_title(metric: str) -> str:
    return " + ".join(_TITLES.get(each, each) for each in metric.split("+"))


def metric_value(value: float | None, metric: str) -> str:
    return percent(value) if is_percentage(metric) else decimal(value)


def clip(value: object, limit: int = NAME_CHARACTERS) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def writable(page: str) -> str:
    return _UNWRITABLE.sub("\ufffd", page)
