"""Every host trains, saves, restores and predicts, with and without CLED."""

import pytest

from tests.test_configs import check

HOSTS = ["one_pass", "context", "compm", "emo_not_one", "spcl", "emotion_flow", "skaig"]


@pytest.fixture(scope="module")
def data(tables, encoder):
    return {"data.train": tables["train"], "data.dev": tables["dev"], "encoder.name": encoder}


@pytest.mark.parametrize("plain", ["", "plain"])
@pytest.mark.parametrize("host", HOSTS)
def test_hosts(host, plain, data, tmp_path):
    manifest = check(f"cled:{host},{plain}", data, tmp_path)
    assert ("cled" in manifest.settings.objectives) != bool(plain)
    assert manifest.reads_later_turns == (host in ("emotion_flow", "skaig"))
