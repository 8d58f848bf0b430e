from importlib import resources

from erc_jax.data.splits import labels_of
from erc_jax.data.tables import read_table


def test_the_sample_is_as_its_readme_says():
    folder = resources.files("erc_jax.data") / "sample"
    splits = [read_table(str(folder / f"{name}.csv")) for name in ("train", "dev", "test", "example")]
    sizes = [(len(split), sum(len(each.turns) for each in split)) for split in splits]
    assert sizes == [(100, 896), (16, 154), (21, 204), (1, 9)]
    emotions = ("anger", "fear", "joy", "neutral", "sadness", "surprise")
    assert [labels_of(split) for split in splits] == [emotions, emotions, emotions, ()]
    assert len({each.id for split in splits for each in split}) == sum(map(len, splits))
