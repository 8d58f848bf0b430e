import socket

import pytest

from erc_jax.errors import UserError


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
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("ERC_JAX_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("ERC_JAX_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Stops any look-up of another host, and fails the test even if a library swallows the error."""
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
