import pytest

from erc_jax.data.conversation import Turn
from erc_jax.data.corpora import load_corpus

pytestmark = pytest.mark.usefixtures("own_folders")


def test_the_dev_file_is_split_and_the_test_file_is_kept_whole(write):
    lines = (f"第{i}天。__eou__ 太好了！__eou__\t1\t1 1\t0 4\n" for i in range(20))
    write("data/xdailydialog/zh_dev_human.txt", "".join(lines))
    write("data/xdailydialog/zh_test_human.txt", "真的吗？__eou__ \t5\t2 \t6 \r\n")
    train, dev, [test] = (load_corpus("xdailydialog").splits[name] for name in ("train", "dev", "test"))
    assert len(train) == 18
    assert [each.id for each in dev] == ["3", "15"]
    assert dev[0].turns == (Turn("A", "第3天。", "neutral"), Turn("B", "太好了！", "happiness"))
    assert test.turns == (Turn("A", "真的吗？", "surprise"),)


def test_a_missing_field(write, refusal):
    for part in ("dev", "test"):
        write(f"data/xdailydialog/zh_{part}_human.txt", "你好。__eou__\t0\n")
    assert "zh_dev_human.txt, line 1: expected 4 fields" in refusal(load_corpus, "xdailydialog")
