import os
import socket

import pytest

from erc_jax.errors import UserError
from erc_jax.main import main
from tests import sounds, tiny

# Tiny models spend their time compiling.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0 " + os.environ.get("XLA_FLAGS", "")
# On a GPU, several workers share the card, and float32 products would otherwise be rounded to TF32.
os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_DEFAULT_MATMUL_PRECISION": "highest"}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["ERC_JAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny RoBERTa."""
    return tiny.roberta(tmp_path_factory.mktemp("roberta"))


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """The paths of small train, dev and test tables."""
    folder = tmp_path_factory.mktemp("tables")
    sizes = {"train": 24, "dev": 6, "test": 6}
    return {
        split: tiny.write_table(folder / f"{split}.csv", tiny.conversations(count, seed))
        for seed, (split, count) in enumerate(sizes.items())
    }


@pytest.fixture(scope="session")
def changes(encoder, tables):
    """What makes the custom config train a tiny model in a moment."""
    return {
        "encoder.name": encoder,
        "precision": "float32",
        "train.epochs": 6,
        "train.batch_size": 1,
        "train.learning_rate": 1e-2,
        "train.head_rate_factor": 1,
        **{f"encoder.{key}": value for key, value in tiny.VIEW.items()},
        **{f"data.{split}": path for split, path in tables.items()},
    }


@pytest.fixture(scope="session")
def trained(changes, tmp_path_factory):
    """A finished one-pass workdir, which tests leave as it is."""
    workdir = tmp_path_factory.mktemp("trained")
    assert main(["--config=configs/custom.py", f"--workdir={workdir}", *tiny.flags(changes)]) == 0
    return workdir


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    """What makes the evidential config train on made-up clips, with a tiny Conformer, in a moment."""
    folder, sizes = tmp_path_factory.mktemp("clips"), {"train": 60, "dev": 20, "test": 20}
    data = {f"data.{name}": sounds.write_clips(folder, name, sizes[name], seed) for seed, name in enumerate(sizes)}
    train = {"train.max_steps": 60, "train.batch_size": 16, "train.learning_rate": 0.05, "train.evaluate_every": 30}
    return data | train | {"encoder.name": sounds.w2v_bert(tmp_path_factory.mktemp("w2v")), "precision": "float32"}


@pytest.fixture(scope="session")
def listener(speech, tmp_path_factory):
    """A finished workdir of the default speech model, which tests leave as it is."""
    workdir = tmp_path_factory.mktemp("listener")
    assert main(["--config=evidential", f"--workdir={workdir}", *tiny.flags(speech)]) == 0
    return workdir


@pytest.fixture
def refused(capsys):
    """Runs a command that must exit with status 2, one line and no results, and returns the line."""

    def run(*arguments):
        capsys.readouterr()
        status = main(list(arguments))
        out, err = capsys.readouterr()
        assert (status, out) == (2, "")
        [line] = err.splitlines()
        return line

    return run


@pytest.fixture
def refusal():
    """Calls a function that must refuse its input, and returns the message, which must be one line."""

    def call(function, *args, **kwargs):
        with pytest.raises(UserError) as caught:
            function(*args, **kwargs)
        [message] = str(caught.value).splitlines()
        return message

    return call


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a temporary file, line ends untouched, and returns its path."""

    def to_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file


@pytest.fixture
def own_folders(tmp_path, monkeypatch):
    """Points ERC_JAX_DATA at an empty `data` folder and ERC_JAX_CACHE at `cache`, both where `write` writes."""
    (tmp_path / "data").mkdir(exist_ok=True)
    monkeypatch.setenv("ERC_JAX_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("ERC_JAX_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, request):
    """Stops any look-up of another host, and fails the test even if a library swallows the error."""
    if request.node.get_closest_marker("hub"):
        if not os.environ.get("ERC_JAX_TEST_HUB"):
            pytest.skip("set ERC_JAX_TEST_HUB=1 to download pretrained models")
        yield
        return
    others = []
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            others.append(host)
            raise OSError(f"the tests may not contact {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    yield
    assert not others
