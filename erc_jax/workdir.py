"""A run's folder. docs/workdir.md describes its files."""

import contextlib
import copy
import dataclasses
import json
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from erc_jax import hosts
from erc_jax.data.audio import digest
from erc_jax.data.conversation import Clip, Conversation, Turn
from erc_jax.errors import UserError
from erc_jax.files import link, replacing, write_json
from erc_jax.manifest import FORMAT, Manifest

_OURS = (
    "encoders",
    "checkpoints",
    "best",
    "held_out",
    "stages",
    "tensorboard",
    "history.json",
    "metrics.json",
    "teacher.npy",
)


class Workdir:
    """For a `gs://` address, `path` is a local copy. Unless the workdir is for `training`, that is renewed at once."""

    def __init__(self, path: str | Path, training: bool = False) -> None:
        self.path, self._name, self._mirror = Path(path).expanduser(), str(path), None
        if re.match(r"[a-z0-9]+://", self._name):
            from erc_jax.mirror import Mirror

            if not self._name.startswith("gs://"):
                raise UserError(f"{path}: a workdir is a folder, or an address that begins gs://")
            self._mirror = Mirror(self._name.rstrip("/"), f"host-{hosts.index()}" if training else "reader")
            self.path = self._mirror.path
            if not training:
                self._mirror.pull()

    def __str__(self) -> str:
        return self._name if self._mirror else str(self.path)

    def change(self, write: Callable[[], object]) -> None:
        """Has the first host call `write`, between two moments at which all hosts see the same files."""
        hosts.on_any(False)
        if hosts.leads():
            write()
            self.publish()
        hosts.on_any(False)
        if self._mirror and not hosts.leads():
            self._mirror.pull()

    def publish(self) -> None:
        """Copies what has been written to the bucket, if there is one."""
        if self._mirror:
            self._mirror.push()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder and keeps other runs out of it. A folder made here and left empty is removed."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self} is a file; a workdir is a folder")
        if not (self._mirror or hosts.leads()):
            yield
            return
        made = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock")
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"{self} is in use by another run") from None
        try:
            if self._mirror:
                self._mirror.pull(everything=True)
            yield
        finally:
            if made and [each.name for each in self.path.iterdir()] == [".lock"]:
                shutil.rmtree(self.path)
            lock.release()

    @property
    def has_progress(self) -> bool:
        """Whether there are trained weights to lose."""
        stages = map(Workdir, self.path.glob("stages/*"))
        return bool(self.steps("checkpoints") or self.steps("best")) or any(each.has_progress for each in stages)

    def check_ours(self) -> None:
        """Refuses a folder where a run would write over someone else's files."""
        if (self.path / "manifest.json").exists():
            self.manifest()
        elif taken := [name for name in _OURS if (self.path / name).exists()]:
            raise UserError(f"{self} is not a workdir, and already has {taken[0]}; choose another --workdir")

    def owns(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(self.path.resolve() / name) for name in (*_OURS, "manifest.json"))

    def clear(self) -> None:
        for path in (self.path / name for name in (*_OURS, "manifest.json")):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)

    def manifest(self) -> Manifest:
        if not (self.path / "manifest.json").is_file():
            cause = "is not a workdir: it has no manifest.json" if self.path.exists() else "does not exist"
            raise UserError(f"{self} {cause}; train into it first with --config")
        values = self._read("manifest.json")
        try:
            if values["format"] <= FORMAT:
                return Manifest.model_validate(values)
        except KeyError, TypeError, ValueError:
            raise UserError(f"{self.path / 'manifest.json'} is damaged, or another program's") from None
        raise UserError(f"{self} has format {values['format']}, and this erc_jax reads up to {FORMAT}; upgrade it")

    def write_manifest(self, manifest: Manifest) -> None:
        write_json(self.path / "manifest.json", manifest.model_dump(mode="json"))

    def stage(self, name: str) -> "Workdir":
        stage = copy.copy(self)
        stage.path, stage._name = self.path / "stages" / name, f"{self}/stages/{name}"
        return stage

    def encoder(self, name: str) -> Path:
        return self.path / "encoders" / name

    @property
    def teacher(self) -> Path:
        """A teacher's probabilities for the training turns."""
        return self.path / "teacher.npy"

    def steps(self, kind: str) -> list[Path]:
        """The whole checkpoints under `checkpoints` or `best`, oldest first."""
        whole = (path for path in self.path.glob(f"{kind}/*") if path.name.isdigit())
        return sorted(whole, key=lambda path: int(path.name))

    def keep_only(self, kind: str, *steps: int) -> None:
        for path in self.path.glob(f"{kind}/*"):
            if path.name not in map(str, steps):
                shutil.rmtree(path)

    def chosen(self) -> dict[str, Any]:
        """The history's entry for the checkpoint that dev has chosen so far."""
        if not (chosen := [entry for entry in self.history() if entry["best"]]):
            raise UserError(f"{self} has no trained model yet; run the training command again to go on")
        return chosen[-1]

    def best(self) -> Path:
        return self.path / "best" / str(self.chosen()["step"])

    def history(self) -> list[dict[str, Any]]:
        """An entry for each evaluation on dev. `best` marks those that beat all before them."""
        return self._read("history.json") if (self.path / "history.json").exists() else []

    def write_history(self, history: Sequence[dict[str, Any]]) -> None:
        write_json(self.path / "history.json", history)

    def metrics(self) -> dict[str, dict[str, float]]:
        """The final scores by split. Empty until training has finished."""
        return self._read("metrics.json") if (self.path / "metrics.json").exists() else {}

    def scored_splits(self) -> list[str]:
        self.manifest()
        if not (scores := self.metrics()):
            raise UserError(f"{self} has not finished training; run the training command again to go on")
        return list(scores)

    def write_metrics(self, metrics: dict[str, dict[str, float]]) -> None:
        write_json(self.path / "metrics.json", metrics)

    def held_out(self, split: str) -> list[Conversation]:
        """The dev or test conversations that the run was scored on."""

        def read(audio: dict[str, Any] | None = None, **fields: Any) -> Turn:
            if fields.get("labels") is not None:
                fields["labels"] = tuple(fields["labels"])
            return Turn(**fields, audio=Clip(str(self.path / audio.pop("path")), **audio) if audio else None)

        saved = self._read(f"held_out/{split}.json")
        return [Conversation(each["id"], tuple(read(**turn) for turn in each["turns"])) for each in saved]

    def write_held_out(self, split: str, conversations: Sequence[Conversation], listens: bool = False) -> None:
        """If the model `listens`, the turns' audio files are linked into the workdir."""

        def kept(clip: Clip) -> dict[str, Any]:
            place = f"held_out/audio/{digest(clip)}{Path(clip.path).suffix}"
            if not (self.path / place).exists():
                with replacing(self.path / place) as draft:
                    link(clip.path, draft)
            return dataclasses.asdict(clip) | {"path": place}

        def written(turn: Turn) -> dict[str, Any]:
            return dataclasses.asdict(turn) | {"audio": kept(turn.audio) if listens and turn.audio else None}

        saved = [{"id": each.id, "turns": list(map(written, each.turns))} for each in conversations]
        with replacing(self.path / "held_out" / f"{split}.json") as draft:
            draft.write_text(json.dumps(saved, default=np.ndarray.tolist))

    def predictions(self, split: str) -> dict[str, np.ndarray] | None:
        """What `Predictor.judge` gave for a split, if it was kept."""
        if not (path := self.path / "held_out" / f"{split}.npz").exists():
            return None
        try:
            with np.load(path) as arrays:
                return dict(arrays)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is damaged: {error}") from None

    def write_predictions(self, split: str, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / "held_out" / f"{split}.npz") as draft:
            np.savez(draft, **arrays)

    def drop_stage_weights(self) -> None:
        """Frees what a finished run no longer reads. The stages' histories stay, for its report."""
        for stage in self.path.glob("stages/*"):
            for name in ("best", "encoders", "held_out"):
                shutil.rmtree(stage / name, ignore_errors=True)

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except FileNotFoundError:
            raise UserError(f"{self.path / name} is missing") from None
        except ValueError as error:
            raise UserError(f"{self.path / name} is damaged: {error}") from None
