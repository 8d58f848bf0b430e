import functools
import hashlib
import http.server
import io
import threading
import zipfile

import pytest

from erc_jax.data.corpora.sources import Source, fetch

pytestmark = pytest.mark.usefixtures("own_folders")
CONTENT = b"the published file"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(write):
    """Serves the folder `site` on loopback. `requests` lists the paths asked for."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            super().do_GET()

    site = write("site/a.txt", CONTENT).parent
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=site)) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_download_is_kept_in_the_cache_and_fetched_again_only_if_damaged(server, tmp_path):
    sources = [Source("corpus/a.txt", f"{server.url}/a.txt", SHA256)]
    path = fetch(sources)["corpus/a.txt"]
    assert path.is_relative_to(tmp_path / "cache")
    assert fetch(sources) == {"corpus/a.txt": path}
    assert len(server.requests) == 1
    path.write_bytes(CONTENT[:5])
    assert fetch(sources)["corpus/a.txt"].read_bytes() == CONTENT
    assert not list((tmp_path / "data").iterdir())


def test_the_users_copy_is_used_whatever_its_revision(server, write):
    own = write("data/corpus/a.txt", "an older revision")
    assert fetch([Source("corpus/a.txt", f"{server.url}/a.txt", SHA256)]) == {"corpus/a.txt": own}
    assert not server.requests


def test_members_of_an_archive_share_one_download(server, write):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in "xy":
            archive.writestr(f"inner/{name}", CONTENT)
    write("site/all.zip", content.getvalue())
    files = fetch([Source(name, f"{server.url}/all.zip", SHA256, f"inner/{name}") for name in "xy"])
    assert [path.read_bytes() for path in files.values()] == [CONTENT, CONTENT]
    assert server.requests == ["/all.zip"]


@pytest.mark.parametrize(
    ("page", "member", "cause"),
    [("changed.txt", "", "checksum is not the published one"), ("gone.txt", "", "404"), ("a.txt", "x", "not a zip")],
)
def test_a_failed_download_keeps_nothing_and_says_what_to_put_where(
    server, write, tmp_path, refusal, page, member, cause
):
    write("site/changed.txt", "something else")
    message = refusal(fetch, [Source("corpus/a.txt", f"{server.url}/{page}", SHA256, member)])
    assert cause in message
    assert message.endswith(f"{server.url}/{page}, then put it at {tmp_path / 'data/corpus/a.txt'}")
    assert not list((tmp_path / "cache").rglob("*.txt"))


def test_the_message_explains_the_variable_when_it_is_unset(server, monkeypatch, refusal):
    monkeypatch.delenv("ERC_JAX_DATA")
    message = refusal(fetch, [Source("corpus/a.txt", f"{server.url}/gone.txt", SHA256)])
    assert message.endswith("FOLDER/corpus/a.txt and set ERC_JAX_DATA=FOLDER")


def test_a_cache_that_cannot_be_written(server, write, refusal):
    write("cache", "a file in the folder's place")
    assert "set ERC_JAX_CACHE" in refusal(fetch, [Source("a.txt", f"{server.url}/a.txt", SHA256)])
