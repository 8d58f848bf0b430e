"""Config files: finding them, running them, and applying the command line's changes."""

import runpy
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from erc_jax.errors import UserError
from erc_jax.settings import Settings, validate


def default_config() -> ConfigDict:
    """Every key at its default, for a config file to change."""
    return ConfigDict(Settings().model_dump(), type_safe=False)


def split_options(options: str, variants: Collection[str]) -> tuple[str, set[str]]:
    """Reads `corpus,variant,...`. The corpus `custom` stands for the user's own files, and is returned as ''."""
    words = [word.strip().lower() for word in options.split(",") if word.strip()]
    corpus = words.pop(0) if words and words[0] not in variants else ""
    if unknown := [word for word in words if word not in variants]:
        raise UserError(f"unknown variant {unknown[0]!r}; this config has {', '.join(variants) or 'none'}")
    return "" if corpus == "custom" else corpus, set(words)


def at_most_one(chosen: Collection[str], rivals: Collection[str]) -> str:
    """The one of `rivals` among the `chosen` variants, or ''."""
    found = [variant for variant in rivals if variant in chosen]
    if len(found) > 1:
        raise UserError(f"the variants {found[0]} and {found[1]} exclude each other")
    return found[0] if found else ""


def read_config(name: str) -> ConfigDict:
    """Runs `FILE.py[:options]`, or the packaged config `NAME[:options]`."""
    file, _, options = name.partition(":")
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    packaged = {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}
    path = Path(file).expanduser()
    if not (path.is_file() and path.suffix == ".py"):
        if path.parent.name not in ("", "configs") or path.stem not in packaged:
            raise UserError(f"there is no config {file}; give a Python file, or one of {', '.join(packaged)}")
        path = packaged[path.stem]
    if not (get_config := runpy.run_path(str(path)).get("get_config")):
        raise UserError(f"{path} does not define get_config(options)")
    words = options.split(",")
    if "pod" not in words or path.resolve() not in map(Path.resolve, packaged.values()):
        return get_config(options)
    return for_pod(get_config(",".join(word for word in words if word != "pod")))


def for_pod(config: ConfigDict) -> ConfigDict:
    """The variant `pod`: work for each of 16 devices, a rate to suit, and parameters split within a host."""
    config.mesh.fsdp = 0
    if not config.encoder.get("frozen", config.encoder.kind == "features") or config.train.batch_unit != "turns":
        least = {"rows": 64, "turns": 512, "conversations": 128}[config.train.batch_unit]
        factor = max(least / config.train.batch_size, 1)
        # The rate follows the batch's square root. More epochs make up for some of the steps that are lost.
        config.train.update(
            batch_size=round(factor * config.train.batch_size), epochs=round(factor**0.25 * config.train.epochs)
        )
        config.train.learning_rate *= factor**0.5
    return config


def to_settings(config: str | ConfigDict | Settings, changes: Mapping[str, Any] | None = None) -> Settings:
    """Checks a config, after `changes` by dotted key such as `train.epochs`."""
    if isinstance(config, str):
        config = read_config(config)
    values = config.model_dump() if isinstance(config, Settings) else ConfigDict(config).to_dict()
    for key, value in (changes or {}).items():
        *parents, last = key.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise UserError(f"unknown key config.{key}")
        section[last] = value
    return validate(Settings, values)
