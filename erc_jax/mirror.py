"""A local copy of a folder in a bucket. Training and predicting need files that can be linked, mapped and renamed."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import filelock
from etils import epath

from erc_jax.data.cache import cache_dir
from erc_jax.errors import UserError
from erc_jax.files import replacing

_INDEX = ".index.json"
# These are rewritten in place, so the index holds their text, and they change together with the files that they name.
_REWRITTEN = ("manifest.json", "history.json", "metrics.json")
_TRAINING_ONLY = {"checkpoints", "tensorboard"}


class Mirror:
    """The bucket's index lists a whole state of the folder. It is written after new files, and before old ones go."""

    def __init__(self, url: str, role: str) -> None:
        """Copies with different roles are kept apart, so that a reader never disturbs a run on the same machine."""
        self.url, self._remote, self._busy = url, epath.Path(url), threading.Lock()
        home = cache_dir() / "workdirs" / hashlib.sha256(url.encode()).hexdigest()[:16] / role
        self.path = home / (re.sub(r"^\W+", "", PurePosixPath(url).name) or "run")

    @contextlib.contextmanager
    def _syncing(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with self._busy, filelock.FileLock(self.path.with_name(".sync.lock")):
            try:
                yield
            except UserError:
                raise
            except Exception as error:  # The storage libraries' errors share no other base.
                cure = "; install erc-jax with the extra gcs" if isinstance(error, ImportError) else ""
                raise UserError(f"{self.url} can't be reached: {str(error)[:200] or repr(error)}{cure}") from error

    def _local(self) -> dict[str, Path]:
        found = {path.relative_to(self.path): path for path in self.path.rglob("*") if path.is_file()}
        return {name.as_posix(): path for name, path in found.items() if not _is_unfinished(name)}

    def _listed(self) -> dict[str, str]:
        if (self._remote / _INDEX).exists():
            return json.loads((self._remote / _INDEX).read_bytes())
        if not (self._remote / "manifest.json").exists():
            return {}
        # A workdir that was uploaded as it is.
        found, folders = {}, [self._remote]
        for path in (each for folder in folders for each in folder.iterdir()):
            name = path.relative_to(self._remote).as_posix()
            if path.is_dir():
                folders.append(path)
            elif not _is_unfinished(PurePosixPath(name)):
                found[name] = path.read_text() if path.name in _REWRITTEN else _uploaded(path)
        return found

    def pull(self, everything: bool = False) -> None:
        """Makes the copy what the bucket has. Checkpoints and logs come only with `everything`."""
        with self._syncing():
            listed, local = self._listed(), self._local()
            if odd := [name for name in listed if not (self.path / name).resolve().is_relative_to(self.path.resolve())]:
                raise UserError(f"{self.url}/{_INDEX} is damaged: it names {odd[0]}")
            kept = {k: v for k, v in listed.items() if everything or not _TRAINING_ONLY & set(k.split("/"))}
            for name in local.keys() - listed.keys():
                local[name].unlink()
            for folder, _, _ in self.path.walk(top_down=False):
                if folder != self.path and not any(folder.iterdir()):
                    folder.rmdir()
            for name, stamp in kept.items():
                if name not in local or _stamp(local[name]) != stamp:
                    with replacing(self.path / name) as draft:
                        if PurePosixPath(name).name in _REWRITTEN:
                            draft.write_text(stamp, encoding="utf-8")
                        else:
                            _copy(self._remote / name, epath.Path(draft))
                            os.utime(draft, ns=(int(stamp.split()[1]),) * 2)

    def push(self) -> None:
        """Makes the bucket what the copy has."""
        with self._syncing():
            listed, local = self._listed(), self._local()
            index = {name: _stamp(path) for name, path in local.items()}
            if not (self._remote / _INDEX).exists():  # Without one, what is half uploaded would be listed.
                (self._remote / _INDEX).write_text(json.dumps(listed))
            for name in index:
                if index[name] != listed.get(name):
                    _copy(epath.Path(local[name]), self._remote / name)
            if index != listed:
                (self._remote / _INDEX).write_text(json.dumps(index))
            for name in listed.keys() - index.keys():
                (self._remote / name).unlink(missing_ok=True)


def _uploaded(path: epath.Path) -> str:
    status = path.stat()
    return f"{status.length} {int(status.mtime) * 10**9}"


def _stamp(path: Path) -> str:
    """A file's size and time, which a copy takes over, or else its text."""
    status = path.stat()
    return path.read_text(encoding="utf-8") if path.name in _REWRITTEN else f"{status.st_size} {status.st_mtime_ns}"


def _is_unfinished(name: PurePosixPath | Path) -> bool:
    return any(part.startswith(".") or "orbax-checkpoint-tmp" in part for part in name.parts)


def _copy(source: epath.Path, target: epath.Path) -> None:
    with source.open("rb") as reading, target.open("wb") as writing:
        shutil.copyfileobj(reading, writing, 2**24)
