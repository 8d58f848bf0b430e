"""A workdir in a bucket, which here is in memory."""

import shutil

import pytest
from etils.epath import backend
from fsspec.implementations.memory import MemoryFileSystem

import erc_jax
from erc_jax import mirror
from erc_jax.workdir import Workdir
from tests.training.test_run import at_step, interrupt, parameters


class MemoryBucket(MemoryFileSystem):
    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))


@pytest.fixture
def bucket(monkeypatch, own_folders):
    MemoryBucket.store.clear()
    monkeypatch.setattr(
        backend.fsspec_backend,
        "_get_filesystem",
        lambda name, real=backend.fsspec_backend._get_filesystem: MemoryBucket() if name == "gcs" else real(name),
    )
    return MemoryBucket()


def test_a_run_resumes_on_another_machine_even_after_a_broken_upload(
    bucket, trained, changes, tmp_path, monkeypatch, refusal
):
    changes, copy = changes | {"train.checkpoint_every": 5}, mirror._copy

    def breaking(source, target):
        if "checkpoints/15/d" in str(target):
            raise ConnectionError("the network is down")
        copy(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(mirror, "_copy", breaking)
        assert "gs://b/run can't be reached" in refusal(erc_jax.train, "custom", "gs://b/run", changes)
    shutil.rmtree(tmp_path / "cache/workdirs")
    at_step(monkeypatch, 9, interrupt)  # Shows that it does not begin again.
    assert erc_jax.train("custom", "gs://b/run", changes) == Workdir(trained).metrics()
    shutil.rmtree(tmp_path / "cache/workdirs")
    assert (parameters("gs://b/run") == parameters(trained)).all()
    assert not bucket.find("b/run/checkpoints")
    bucket.get("b/run", str(tmp_path / "fetched"), recursive=True)
    assert erc_jax.load(tmp_path / "fetched").labels == erc_jax.load("gs://b/run").labels


def test_a_workdir_uploaded_as_it_is_opens(bucket, trained):
    bucket.put(str(trained), "b/copy", recursive=True)
    assert (parameters("gs://b/copy") == parameters(trained)).all()


def test_an_index_cannot_write_outside_the_copy(bucket, refusal):
    bucket.pipe("b/run/.index.json", b'{"../../metrics.json": "{}"}')
    assert "is damaged" in refusal(Workdir, "gs://b/run")
