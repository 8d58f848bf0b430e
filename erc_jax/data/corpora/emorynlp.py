"""EmoryNLP, from CoMPM's conversion, which has every scene; the CSV files that come with MELD do not."""

from erc_jax.data.corpora.builder import ConversationBuilder, Splits
from erc_jax.data.corpora.compm_format import read_compm
from erc_jax.data.corpora.sources import Source

_URL = "https://raw.githubusercontent.com/rungjoo/CoMPM/528a904da0aa5f1303f2e0a71eef496182900911/dataset/EMORY"
_SHA256 = {
    "train": "b686aba4a7feb151346327ac7a9a55a09da810c529a7485c556f4be392a512c7",
    "dev": "1059dea45b362559646f3216cba08a519a6ee7eddaa87808ad44c9e4ff5d916e",
    "test": "a4c0ca8ae410e3a8a1bb2aec371cdf925ad486eae064cedc53f5749a2e654b72",
}
_SENTIMENTS = {
    **dict.fromkeys(("joyful", "peaceful", "powerful"), "positive"),
    **dict.fromkeys(("mad", "sad", "scared"), "negative"),
    "neutral": "neutral",
}


class EmoryNlp(ConversationBuilder):
    """Scenes of Friends with seven emotions (Zahiri and Choi, AAAI workshops 2018)."""

    SOURCES = tuple(
        Source(f"emorynlp/compm/EMORY_{split}.txt", f"{_URL}/EMORY_{split}.txt", sha256)
        for split, sha256 in _SHA256.items()
    )

    def parse(self) -> Splits:
        labels = _SENTIMENTS if self.task == "sentiment" else {emotion: emotion for emotion in _SENTIMENTS}
        return {split: read_compm(path, labels) for split, path in zip(_SHA256, self.files.values(), strict=True)}
