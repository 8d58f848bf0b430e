"""From probabilities to a verdict: the emotion, the chance that it is right, and whether raters would tie."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from erc_jax.data.ties import NO_MAJORITY
from erc_jax.settings import VerdictSettings
from erc_jax.views.turns import Task

Fields = dict[str, np.ndarray]


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities.astype(float), 1e-30))


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Verdicts:
    """The last three fields are fitted on dev, and kept in the history beside the scores that they gave."""

    settings: VerdictSettings
    task: Task
    temperature: float = 1.0
    signal: str = ""  # Which of `_signals` is the ambiguity. By default the first.
    threshold: float | None = None  # Without one, a turn is ambiguous if its confidence is under a half.

    @property
    def fitted(self) -> dict[str, Any]:
        return {"temperature": self.temperature, "signal": self.signal, "threshold": self.threshold}

    def _signals(self, fields: Mapping[str, np.ndarray]) -> Fields:
        shares, found = fields["probabilities"], {}
        if "uncertainty" in fields:
            found["uncertainty"] = fields["uncertainty"]
        if NO_MAJORITY in self.task.labels:
            found["class"] = shares[:, self.task.labels.index(NO_MAJORITY)]
        *_, second, first = np.sort(np.pad(shares, ((0, 0), (1, 0)))).T
        return found | {"top": 1 - first, "margin": 1 - first + second}

    def fit(self, fields: Mapping[str, np.ndarray], truth: np.ndarray) -> "Verdicts":
        """`truth` is each turn's class, or -1 for a tie."""
        from scipy.optimize import minimize_scalar
        from sklearn.metrics import roc_auc_score

        heard = ~fields.get("silent", np.zeros(len(truth), bool))
        known, tied = heard & (truth >= 0), truth[heard] < 0
        found = dataclasses.replace(self, temperature=1.0, signal="", threshold=None)
        if self.settings.confidence in ("calibrated", "temperature") and known.any():
            logs, true = _logs(fields["probabilities"][known]), (np.arange(known.sum()), truth[known])

            def cost(log_temperature: float) -> float:
                # The prior keeps a small dev set that happens to be all right from giving certainty.
                return 2 * log_temperature**2 - _logs(_softmax(logs / np.exp(log_temperature))[true]).sum()

            best = minimize_scalar(cost, bounds=(-4, 4), method="bounded")
            found = dataclasses.replace(found, temperature=float(np.exp(best.x)))
        if self.settings.ambiguity and tied.any() and not tied.all():
            signals = {name: each[heard] for name, each in found._signals(found.apply(fields)).items()}
            signal = max(signals, key=lambda name: roc_auc_score(tied, signals[name]))
            threshold = float(np.quantile(signals[signal], 1 - tied.mean()))
            found = dataclasses.replace(found, signal=signal, threshold=threshold)
        return found

    def apply(self, fields: Mapping[str, np.ndarray]) -> Fields:
        """Adds `confidence`, `ambiguity` and `ambiguous`. A silent turn gets even shares, and a class past the last."""
        if self.task.several:
            return {**fields, "confidence": fields["probabilities"].max(-1), "chosen": fields["probabilities"] >= 0.5}
        found, logs, counts = dict(fields), _logs(fields["probabilities"]), np.array(self.task.label_counts)
        if self.settings.favour_rare:
            found["choice"] = np.where(
                counts > 0, logs - self.settings.favour_rare * np.log(counts + 1e-9), -np.inf
            ).argmax(-1)
        chances = fields["probabilities"] if self.temperature == 1 else _softmax(logs / self.temperature)
        if self.settings.confidence == "temperature":
            found["probabilities"] = chances
        found["confidence"] = np.take_along_axis(chances, found["choice"][:, None], 1)[:, 0]
        if self.settings.confidence == "evidence":
            found["confidence"] = 1 - fields["uncertainty"]
        signals = self._signals(found)
        found["ambiguity"] = signals[self.signal or next(iter(signals))]
        found["ambiguous"] = (
            found["confidence"] < 0.5 if self.threshold is None else found["ambiguity"] > self.threshold
        )
        if (silent := fields.get("silent")) is not None:
            blank = {"probabilities": 1 / len(counts), "choice": len(counts), "confidence": 0, "ambiguous": True}
            for name, value in (blank | {"ambiguity": 1, "uncertainty": 1}).items():
                if name in found:
                    found[name] = found[name].copy()
                    found[name][silent] = value
        return found
