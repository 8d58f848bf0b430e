"""Finds a corpus's files in `$ERC_JAX_DATA`, or downloads them into the cache."""

import contextlib
import dataclasses
import hashlib
import http.client
import io
import os
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import filelock

from erc_jax.data.cache import cache_dir
from erc_jax.data.files import read_bytes
from erc_jax.errors import UserError

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, KeyError, EOFError)
_TIMEOUT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Source:
    """A published file.

    Attributes:
      name: Its path under `$ERC_JAX_DATA`.
      url: Where its publisher offers it.
      sha256: What a download must hash to. The user's own copy may be another revision.
      member: The end of its path inside the zip archive at `url`, if that is how it is offered.
    """

    name: str
    url: str
    sha256: str
    member: str = ""


def find(name: str) -> Path | None:
    """Returns the path of `name` under `$ERC_JAX_DATA`, if it is there."""
    folder = _data_dir()
    return folder / name if folder and os.path.exists(folder / name) else None


def place(name: str) -> str:
    """Says where the user should put `name`."""
    folder = _data_dir()
    return str(folder / name) if folder else f"FOLDER/{name} and set ERC_JAX_DATA=FOLDER"


def checksums(files: Mapping[str, Path]) -> dict[str, str]:
    """Returns each file's SHA-256."""
    return {name: _sha256(read_bytes(path)) for name, path in files.items()}


@contextlib.contextmanager
def locked_cache(name: str) -> Iterator[Path]:
    """Gives one process at a time the cache's folder `name`. The lock dies with its process."""
    folder = cache_dir() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".lock"):
            yield folder
    except OSError as error:
        raise UserError(f"Can't write to the cache {folder} ({error}); set ERC_JAX_CACHE to another folder") from None


def fetch(sources: Sequence[Source]) -> dict[str, Path]:
    """Returns the path of each source by name, downloading those that the user does not have."""
    responses: dict[str, bytes] = {}  # Several sources may be members of one archive.
    return {source.name: find(source.name) or _cached(source, responses) for source in sources}


def _cached(source: Source, responses: dict[str, bytes]) -> Path:
    with locked_cache("downloads") as folder:
        path = folder / source.name
        # Checking each time also catches what a killed process left half written.
        if not path.exists() or _sha256(path.read_bytes()) != source.sha256:
            content = _download(source, responses)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return path


def _download(source: Source, responses: dict[str, bytes]) -> bytes:
    try:
        if source.url not in responses:
            with urllib.request.urlopen(source.url, timeout=_TIMEOUT_SECONDS) as response:
                responses[source.url] = response.read()
        content = responses[source.url]
        if source.member:
            archive = zipfile.ZipFile(io.BytesIO(content))
            names = (name for name in archive.namelist() if f"/{name}".endswith(f"/{source.member}"))
            content = archive.read(next(names, source.member))
    except (OSError, http.client.HTTPException, *ZIP_ERRORS) as error:
        cause = " ".join(str(error).split())
    else:
        if _sha256(content) == source.sha256:
            return content
        cause = "its checksum is not the published one"
    what = f"{source.member} from {source.url}" if source.member else source.url
    raise UserError(f"Can't download {source.name} ({cause}); get {what}, then put it at {place(source.name)}")


def _data_dir() -> Path | None:
    folder = os.environ.get("ERC_JAX_DATA")
    return Path(folder).expanduser() if folder else None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
