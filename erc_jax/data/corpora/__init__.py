"""Published corpora by name."""

import importlib

from erc_jax.data.conversation import Corpus
from erc_jax.errors import UserError

# Each name's module and class, imported on demand because TFDS is slow to import, and its tasks, the default first.
_CORPORA = {
    "meld": ("meld", "Meld", ("emotion", "sentiment")),
    "emorynlp": ("emorynlp", "EmoryNlp", ("emotion", "sentiment")),
    "dailydialog": ("dailydialog", "DailyDialog", ("emotion",)),
    "xdailydialog": ("xdailydialog", "XDailyDialog", ("emotion",)),
    "iemocap": ("iemocap", "Iemocap", ("emotion",)),
    "emotionlines": ("emotionlines", "EmotionLines", ("votes",)),
    "crema_d": ("crema_d", "CremaD", ("votes", "votes_by_actor", "acted", "acted_by_actor")),
    "iemocap_audio": ("iemocap_audio", "IemocapAudio", ("votes", *(f"superb{session}" for session in range(1, 6)))),
    "goemotions": ("sentences", "GoEmotions", ("ekman", "all_labels")),
    "isear": ("sentences", "Isear", ("emotion",)),
    "semeval": ("sentences", "SemEval", ("emotion",)),
    "emobank": ("sentences", "EmoBank", ("vad",)),
    "iemocap_features": ("features", "IemocapFeatures", ("emotion",)),
    "meld_features": ("features", "MeldFeatures", ("emotion", "sentiment")),
    "avec": ("features", "Avec", ("valence", "arousal", "expectancy", "power")),
}
NAMES = tuple(_CORPORA)


def load_corpus(name: str, task: str = "") -> Corpus:
    """Returns a corpus from `$ERC_JAX_DATA` or its publisher, with its conversations in the source's order.

    Args:
      name: One of `NAMES`.
      task: What to predict. Empty means the corpus's default, which is its first.

    Raises:
      UserError: The name or task is unknown, or the corpus's files are missing or malformed.
    """
    if name not in _CORPORA:
        raise UserError(f"Unknown corpus {name!r}; choose one of {', '.join(NAMES)}")
    module, reader, tasks = _CORPORA[name]
    task = task or tasks[0]
    if task not in tasks:
        raise UserError(f"The corpus {name} has no task {task!r}; it has {', '.join(tasks)}")
    return getattr(importlib.import_module(f"{__name__}.{module}"), reader).load(task)
